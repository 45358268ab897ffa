import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.*;

/**
 * An official Java client, driven by java-peer.ts. Each line of stdin is a call, {id, op, target, ...arguments}, where
 * target is the handle of an object that an earlier call made. Each line of stdout is {id, result} or {id, error}.
 */
public class Peer {
  static final ObjectMapper JSON = JsonMapper.builder().enable(JsonWriteFeature.ESCAPE_NON_ASCII).build();
  static final Map<Integer, Object> OBJECTS = new ConcurrentHashMap<>();
  static final AtomicInteger LAST_HANDLE = new AtomicInteger();
  static Provider provider;

  /** What JMS leaves to each client library. Destinations are named as ActiveMQ Classic names them. */
  interface Provider {
    /** A connection that adds "interrupted" and "resumed" to events. */
    Connection connect(JsonNode call, List<String> events) throws Exception;
    String brokerName(Connection connection);
    /** Drops the socket, with no word to the broker. */
    void abort(Connection connection) throws Exception;
    int individualAcknowledge();
    Destination destination(String name);
    String nameOf(Destination destination);
    boolean isCompressed(Message message);
    /** Without the JMSX names that a client lists for a message's headers. */
    Collection<String> propertyNames(Message message) throws JMSException;
  }

  static void serve(Provider chosen) throws Exception {
    provider = chosen;
    PrintStream answers = System.out;
    System.setOut(System.err);
    // Open connections would keep a peer alive that no longer reads its calls.
    Thread.currentThread().setUncaughtExceptionHandler((thread, thrown) -> {
      thrown.printStackTrace();
      System.exit(1);
    });
    var calls = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    // A blocked call, such as a receive, must not hold up the others.
    var threads = Executors.newCachedThreadPool();
    for (String line; (line = calls.readLine()) != null; ) {
      JsonNode call = JSON.readTree(line);
      threads.execute(() -> answers.println(answer(call)));
    }
    System.exit(0);
  }

  static String answer(JsonNode call) {
    try {
      return JSON.writeValueAsString(fields("id", call.get("id"), "result", perform(call)));
    } catch (Throwable thrown) {
      var error = fields("javaClass", thrown.getClass().getName(), "message", thrown.getMessage());
      return JSON.valueToTree(fields("id", call.get("id"), "error", error)).toString();
    }
  }

  static Object perform(JsonNode call) throws Exception {
    String op = text(call, "op");
    if (op.equals("connect")) return keep(new Link(call));
    Object target = OBJECTS.get(call.get("target").asInt());
    if (target instanceof Link link) return link.perform(op, call);
    if (target instanceof Work work) return work.perform(op, call);
    if (target instanceof Receiver receiver) return receiver.perform(op, call);
    ((Message) target).acknowledge();
    return null;
  }

  static int keep(Object object) {
    int handle = LAST_HANDLE.incrementAndGet();
    OBJECTS.put(handle, object);
    return handle;
  }

  /** A connection, and what has happened to it. */
  static class Link {
    final Connection connection;
    final List<String> events = new CopyOnWriteArrayList<>();

    Link(JsonNode call) throws Exception {
      connection = provider.connect(call, events);
      connection.setExceptionListener(exception -> events.add(exception.toString()));
      try {
        connection.start();
      } catch (JMSException refusal) {
        provider.abort(connection);
        throw refusal;
      }
    }

    Object perform(String op, JsonNode call) throws Exception {
      switch (op) {
        case "session": return keep(new Work(connection, text(call, "mode")));
        case "events": return events;
        case "brokerName": return provider.brokerName(connection);
        case "start": connection.start(); return null;
        case "stop": connection.stop(); return null;
        case "close": connection.close(); return null;
        case "abort": provider.abort(connection); return null;
        default: throw new IllegalArgumentException(op);
      }
    }
  }

  /** A session, with a producer for each destination that it has sent to. */
  static class Work {
    final Session session;
    final Map<String, MessageProducer> producers = new HashMap<>();
    final Map<String, Destination> temporaries = new HashMap<>();

    Work(Connection connection, String mode) throws JMSException {
      int acknowledgement = mode.equals("individual")
          ? provider.individualAcknowledge()
          : List.of("transacted", "auto", "client", "dups-ok").indexOf(mode);
      session = connection.createSession(acknowledgement == Session.SESSION_TRANSACTED, acknowledgement);
    }

    Object perform(String op, JsonNode call) throws Exception {
      switch (op) {
        case "send": return send(call, Messages.create(session, call));
        case "sendNumbered": sendNumbered(call); return null;
        case "consumer": return keep(new Receiver(session, consumer(call)));
        case "browse": return browse(call);
        case "createTemporary": return createTemporary(text(call, "kind"));
        case "deleteTemporary": deleteTemporary(temporaries.get(text(call, "destination"))); return null;
        case "unsubscribe": session.unsubscribe(text(call, "name")); return null;
        case "commit": session.commit(); return null;
        case "rollback": session.rollback(); return null;
        case "recover": session.recover(); return null;
        case "close": session.close(); return null;
        default: throw new IllegalArgumentException(op);
      }
    }

    String send(JsonNode call, Message message) throws JMSException {
      String name = text(call, "destination");
      if (!producers.containsKey(name)) producers.put(name, session.createProducer(destination(name)));
      int mode = call.path("persistent").asBoolean(true) ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
      producers.get(name).send(message, mode, call.path("priority").asInt(4), call.path("ttl").asLong(0));
      return message.getJMSMessageID();
    }

    void sendNumbered(JsonNode call) throws JMSException {
      int first = call.path("first").asInt(1);
      for (int number = first; number < first + call.get("count").asInt(); number++) {
        String digits = Integer.toString(number);
        String padding = " ".repeat(Math.max(0, call.path("size").asInt() - digits.length()));
        send(call, Messages.withHeaders(session.createTextMessage(digits + padding), call));
      }
    }

    MessageConsumer consumer(JsonNode call) throws JMSException {
      Destination from = destination(text(call, "destination"));
      boolean noLocal = call.path("noLocal").asBoolean();
      if (!call.has("durable")) return session.createConsumer(from, text(call, "selector"), noLocal);
      return session.createDurableSubscriber((Topic) from, text(call, "durable"), text(call, "selector"), noLocal);
    }

    List<Object> browse(JsonNode call) throws JMSException {
      var browser = session.createBrowser((javax.jms.Queue) destination(text(call, "destination")), text(call, "selector"));
      var found = new ArrayList<>();
      for (Enumeration<?> all = browser.getEnumeration(); all.hasMoreElements(); ) {
        if (all.nextElement() instanceof Message message) found.add(Messages.describe(message));
      }
      browser.close();
      return found;
    }

    String createTemporary(String kind) throws JMSException {
      Destination made = kind.equals("queue") ? session.createTemporaryQueue() : session.createTemporaryTopic();
      temporaries.put(nameOf(made), made);
      return nameOf(made);
    }

    void deleteTemporary(Destination temporary) throws JMSException {
      if (temporary instanceof TemporaryQueue queue) queue.delete();
      else ((TemporaryTopic) temporary).delete();
    }
  }

  record Receiver(Session session, MessageConsumer consumer) {
    Object perform(String op, JsonNode call) throws Exception {
      switch (op) {
        case "receive": return describe(next(call));
        case "drain": return drain(call);
        case "close": consumer.close(); return null;
        default: throw new IllegalArgumentException(op);
      }
    }

    Message next(JsonNode call) throws JMSException {
      long timeout = call.get("timeout").asLong();
      return timeout == 0 ? consumer.receiveNoWait() : consumer.receive(timeout);
    }

    Object describe(Message message) throws JMSException {
      if (message == null) return null;
      var description = Messages.describe(message);
      int mode = session.getAcknowledgeMode();
      if (mode == Session.CLIENT_ACKNOWLEDGE || mode == provider.individualAcknowledge()) description.put("handle", keep(message));
      return description;
    }

    List<String> drain(JsonNode call) throws JMSException {
      var texts = new ArrayList<String>();
      for (Message message; texts.size() < call.get("count").asInt() && (message = next(call)) != null; ) {
        texts.add(((TextMessage) message).getText().stripTrailing());
      }
      return texts;
    }
  }

  /** JMS messages from JSON, and back. */
  static class Messages {
    static Message create(Session session, JsonNode call) throws Exception {
      JsonNode value = call.get("body").path("value");
      Message message = switch (text(call.get("body"), "type")) {
        case "text" -> session.createTextMessage(Values.string(value));
        case "bytes" -> session.createBytesMessage();
        case "map" -> session.createMapMessage();
        case "stream" -> session.createStreamMessage();
        case "object" -> session.createObjectMessage((Serializable) Values.read(value));
        default -> session.createMessage();
      };
      if (message instanceof BytesMessage bytes) bytes.writeBytes(Values.bytes(value));
      if (message instanceof MapMessage map) {
        for (var entry : Values.readMap(value).entrySet()) map.setObject(entry.getKey(), entry.getValue());
      }
      if (message instanceof StreamMessage stream) {
        for (Object item : Values.readList(value)) stream.writeObject(item);
      }
      return withHeaders(message, call);
    }

    static Message withHeaders(Message message, JsonNode call) throws JMSException {
      message.setJMSCorrelationID(text(call, "correlationId"));
      message.setJMSType(text(call, "type"));
      if (call.has("replyTo")) message.setJMSReplyTo(destination(text(call, "replyTo")));
      if (call.has("groupId")) message.setStringProperty("JMSXGroupID", text(call, "groupId"));
      if (call.has("groupSequence")) message.setIntProperty("JMSXGroupSeq", call.get("groupSequence").asInt());
      for (var entry : Values.readMap(call.path("properties")).entrySet()) {
        message.setObjectProperty(entry.getKey(), entry.getValue());
      }
      return message;
    }

    static Map<String, Object> describe(Message message) throws JMSException {
      var properties = new LinkedHashMap<String, Object>();
      for (String name : provider.propertyNames(message)) {
        properties.put(name, Values.describe(message.getObjectProperty(name)));
      }
      return fields(
          "id", message.getJMSMessageID(),
          "destination", nameOf(message.getJMSDestination()),
          "persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT,
          "priority", message.getJMSPriority(),
          "timestamp", message.getJMSTimestamp(),
          "expiration", message.getJMSExpiration(),
          "correlationId", message.getJMSCorrelationID(),
          "replyTo", nameOf(message.getJMSReplyTo()),
          "type", message.getJMSType(),
          "groupId", message.getStringProperty("JMSXGroupID"),
          "groupSequence", message.getIntProperty("JMSXGroupSeq"),
          "userId", message.getStringProperty("JMSXUserID"),
          "redelivered", message.getJMSRedelivered(),
          "deliveryCount", message.getIntProperty("JMSXDeliveryCount"),
          "compressed", provider.isCompressed(message),
          "properties", properties,
          "body", body(message));
    }

    static Object body(Message message) throws JMSException {
      if (message instanceof TextMessage text) return Values.typed("text", text.getText());
      if (message instanceof ObjectMessage object) return Values.typed("object", Values.describe(object.getObject()));
      if (message instanceof BytesMessage bytes) {
        byte[] content = new byte[(int) bytes.getBodyLength()];
        bytes.readBytes(content);
        return Values.describe(content);
      }
      if (message instanceof MapMessage map) {
        var entries = new LinkedHashMap<Object, Object>();
        for (Object name : Collections.list((Enumeration<?>) map.getMapNames())) entries.put(name, map.getObject((String) name));
        return Values.describe(entries);
      }
      if (message instanceof StreamMessage stream) {
        var items = new ArrayList<>();
        try {
          while (true) items.add(Values.describe(stream.readObject()));
        } catch (MessageEOFException end) {
          return Values.typed("stream", items);
        }
      }
      return fields("type", "none");
    }
  }

  /** Java values as {type, value}. Longs and floating-point numbers travel as text, which JSON cannot spoil. */
  static class Values {
    static Object read(JsonNode typed) {
      JsonNode value = typed.path("value");
      return switch (text(typed, "type")) {
        case "null" -> null;
        case "boolean" -> value.asBoolean();
        case "byte" -> Byte.valueOf(value.asText());
        case "short" -> Short.valueOf(value.asText());
        case "int" -> Integer.valueOf(value.asText());
        case "long" -> Long.valueOf(value.asText());
        case "float" -> Float.valueOf(value.asText());
        case "double" -> Double.valueOf(value.asText());
        case "char" -> value.asText().charAt(0);
        case "string" -> string(value);
        case "bytes" -> bytes(value);
        case "map" -> readMap(value);
        case "list" -> readList(value);
        default -> throw new IllegalArgumentException(typed.toString());
      };
    }

    /** A long string comes in pieces. */
    static String string(JsonNode node) {
      if (!node.isArray()) return node.textValue();
      var joined = new StringBuilder();
      node.forEach(piece -> joined.append(piece.textValue()));
      return joined.toString();
    }

    static byte[] bytes(JsonNode base64) {
      return Base64.getDecoder().decode(string(base64));
    }

    static Map<String, Object> readMap(JsonNode entries) {
      var map = new LinkedHashMap<String, Object>();
      entries.fields().forEachRemaining(entry -> map.put(entry.getKey(), read(entry.getValue())));
      return map;
    }

    static List<Object> readList(JsonNode items) {
      var list = new ArrayList<>();
      items.forEach(item -> list.add(read(item)));
      return list;
    }

    static Object describe(Object value) {
      if (value == null) return typed("null", null);
      if (value instanceof Boolean) return typed("boolean", value);
      if (value instanceof Byte) return typed("byte", value);
      if (value instanceof Short) return typed("short", value);
      if (value instanceof Integer) return typed("int", value);
      if (value instanceof Long) return typed("long", value.toString());
      if (value instanceof Float number) return typed("float", Double.toString(number));
      if (value instanceof Double) return typed("double", value.toString());
      if (value instanceof Character) return typed("char", value);
      if (value instanceof String || value instanceof org.fusesource.hawtbuf.UTF8Buffer) return typed("string", value.toString());
      if (value instanceof byte[]) return typed("bytes", value);
      if (value instanceof List<?> list) return typed("list", list.stream().map(Values::describe).toList());
      if (value instanceof Map<?, ?> map) {
        var entries = new LinkedHashMap<String, Object>();
        map.forEach((key, item) -> entries.put(key.toString(), describe(item)));
        return typed("map", entries);
      }
      return typed("other", value.getClass().getName());
    }

    static Object typed(String type, Object value) {
      return fields("type", type, "value", value);
    }
  }

  static Destination destination(String name) {
    return provider.destination(name);
  }

  static String nameOf(Destination destination) {
    return destination == null ? null : provider.nameOf(destination);
  }

  static String text(JsonNode node, String field) {
    return node.path(field).textValue();
  }

  static Map<String, Object> fields(Object... namesAndValues) {
    var map = new LinkedHashMap<String, Object>();
    for (int at = 0; at < namesAndValues.length; at += 2) map.put((String) namesAndValues[at], namesAndValues[at + 1]);
    return map;
  }
}
