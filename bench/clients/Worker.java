import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.jms.*;
import org.apache.activemq.ActiveMQMessageProducer;
import org.apache.activemq.ActiveMQSslConnectionFactory;
import org.apache.activemq.AsyncCallback;

/** Runs the jobs of job.ts on the official client. It stays alive between them, so that its JIT is warm. */
public class Worker {
    private static final long DELAY = 3_600_000;
    private static final Pattern FIELD = Pattern.compile("\"(\\w+)\":(?:\"([^\"]*)\"|([^,}]*))");

    private final Map<String, String> job = new HashMap<>();
    private final Map<String, Number> result = new HashMap<>();
    private final List<Connection> connections = new ArrayList<>();
    private final int count;
    private final byte[] bytes;
    private final String text;

    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) System.out.println(new Worker(line).run());
        System.exit(0);
    }

    Worker(String line) {
        for (Matcher field = FIELD.matcher(line); field.find(); ) {
            job.put(field.group(1), field.group(2) != null ? field.group(2) : field.group(3));
        }
        count = number("count");
        text = "x".repeat(number("size"));
        bytes = text.getBytes();
    }

    String run() throws Exception {
        String work = job.get("work");
        double connectStart = now();
        for (int index = 0; index < (work.equals("connect") ? count : 1); index++) open();
        Session session = connections.get(0).createSession(work.equals("transact") || work.equals("forward"), Session.AUTO_ACKNOWLEDGE);
        double start = now(), cpuBefore = cpu();
        switch (work) {
            case "send" -> send(session);
            case "drain" -> drain(session);
            case "transact" -> transact(session);
            case "forward" -> forward(session);
            case "request", "burst" -> request(session);
            case "subscribe" -> subscribe(session);
            case "stream" -> stream(session);
            default -> stay(start - connectStart);
        }
        for (Connection connection : connections) connection.close();
        result.putIfAbsent("count", count);
        result.putIfAbsent("elapsed", now() - start);
        result.put("cpu", cpu() - cpuBefore);
        return result.toString().replaceAll("(\\w+)=", "\"$1\":");
    }

    void send(Session session) throws Exception {
        ActiveMQMessageProducer producer = producer(session);
        int window = number("window");
        Semaphore room = new Semaphore(window);
        AsyncCallback confirmed = new AsyncCallback() {
            public void onSuccess() { room.release(); }
            public void onException(JMSException error) { error.printStackTrace(); System.exit(1); }
        };
        int delayEvery = number("delayEvery");
        double start = now();
        for (int index = 1; index <= count; index++) {
            Message message = message(session);
            if (delayEvery > 0 && index % delayEvery == 0) message.setLongProperty("AMQ_SCHEDULED_DELAY", DELAY);
            if (window == 1 && flag("persistent")) {
                producer.send(message);
            } else {
                room.acquire();
                producer.send(message, confirmed);
            }
        }
        room.acquire(window);
        result.put("elapsed", now() - start);
    }

    void drain(Session session) throws Exception {
        CountDownLatch left = new CountDownLatch(count);
        session.createConsumer(destination(session)).setMessageListener(message -> {
            try {
                if (message instanceof BytesMessage body) body.readBytes(new byte[(int) body.getBodyLength()]);
                if (message instanceof TextMessage body) body.getText();
                if (message instanceof MapMessage body) body.getString("field0");
                if (number("properties") > 0) message.getStringProperty("property0");
            } catch (JMSException error) {
                throw new RuntimeException(error);
            }
            left.countDown();
        });
        left.await();
    }

    void transact(Session session) throws Exception {
        MessageProducer producer = producer(session);
        if (flag("hasConsumer")) {
            Session consuming = connections.get(0).createSession(false, Session.AUTO_ACKNOWLEDGE);
            consuming.createConsumer(consuming.createQueue(job.get("destination") + ".idle"));
        }
        double start = now();
        for (int sent = 1, size = number("window"); sent <= count; sent++) {
            producer.send(message(session));
            if (sent % size == 0) session.commit();
        }
        result.put("elapsed", now() - start);
    }

    void forward(Session session) throws Exception {
        MessageProducer producer = session.createProducer(session.createQueue(job.get("destination") + ".out"));
        MessageConsumer consumer = session.createConsumer(destination(session));
        for (int sent = 1, size = number("window"); sent <= count; sent++) {
            producer.send(consumer.receive());
            if (sent % size == 0) session.commit();
        }
    }

    void request(Session session) throws Exception {
        Session responding = open().createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageProducer replier = responding.createProducer(null);
        replier.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        TemporaryQueue replyTo = session.createTemporaryQueue();
        responding.createConsumer(destination(responding)).setMessageListener(request -> {
            try {
                replier.send(request.getJMSReplyTo(), message(responding));
            } catch (JMSException error) {
                throw new RuntimeException(error);
            }
        });
        MessageConsumer replies = session.createConsumer(replyTo);
        MessageProducer producer = producer(session);
        if (job.get("work").equals("burst")) {
            roundTrips(1, session, producer, replyTo, replies);
            result.put("elapsed", roundTrips(count, session, producer, replyTo, replies));
            return;
        }
        double[] times = new double[count];
        for (int index = 0; index < count; index++) times[index] = roundTrips(1, session, producer, replyTo, replies);
        Arrays.sort(times);
        result.put("p50", times[count / 2]);
        result.put("p99", times[(int) (count * 0.99)]);
    }

    /** The time until requests that are sent at once have all been answered. */
    double roundTrips(int requests, Session session, MessageProducer producer, Destination replyTo, MessageConsumer replies) throws JMSException {
        double start = now();
        for (int index = 0; index < requests; index++) {
            Message request = message(session);
            request.setJMSReplyTo(replyTo);
            producer.send(request);
        }
        for (int index = 0; index < requests; index++) replies.receive();
        return now() - start;
    }

    void subscribe(Session session) throws Exception {
        double start = now();
        for (int index = 0; index < count; index++) {
            session.createConsumer(session.createQueue(job.get("destination") + "." + index)).setMessageListener(message -> {});
        }
        stay(now() - start);
    }

    void stream(Session session) throws Exception {
        MessageProducer producer = producer(session);
        System.out.println("started");
        double last = now(), end = last + number("duration"), longestGap = 0;
        int sent = 0;
        while (last < end && sent < count) {
            producer.send(session.createTextMessage(String.valueOf(sent++)));
            longestGap = Math.max(longestGap, now() - last);
            last = now();
        }
        result.put("count", sent);
        result.put("longestGap", longestGap);
    }

    void stay(double elapsed) throws InterruptedException {
        result.put("elapsed", elapsed);
        if (number("duration") > 0) System.out.println("started");
        Thread.sleep(number("duration"));
    }

    Connection open() throws Exception {
        ActiveMQSslConnectionFactory factory = new ActiveMQSslConnectionFactory(job.get("url"));
        if (!job.get("trust").isEmpty()) {
            factory.setTrustStoreType("PKCS12");
            factory.setTrustStore(job.get("trust"));
            factory.setTrustStorePassword(System.getProperty("trustStorePassword"));
        }
        factory.setAlwaysSyncSend(job.get("work").equals("stream") && flag("confirmed"));
        Connection connection = factory.createConnection();
        connection.start();
        connections.add(connection);
        return connection;
    }

    Destination destination(Session session) throws JMSException {
        return flag("topic") ? session.createTopic(job.get("destination")) : session.createQueue(job.get("destination"));
    }

    ActiveMQMessageProducer producer(Session session) throws JMSException {
        MessageProducer producer = session.createProducer(destination(session));
        producer.setDeliveryMode(flag("persistent") ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
        return (ActiveMQMessageProducer) producer;
    }

    Message message(Session session) throws JMSException {
        Message message;
        if (job.get("body").equals("bytes")) {
            message = session.createBytesMessage();
            ((BytesMessage) message).writeBytes(bytes);
        } else if (job.get("body").equals("map")) {
            message = session.createMapMessage();
            for (int index = 0; index < bytes.length / 32; index++) {
                ((MapMessage) message).setObject("field" + index, index % 2 == 1 ? (Object) index : text.substring(0, 36));
            }
        } else {
            message = session.createTextMessage(text);
        }
        for (int index = number("properties") - 1; index >= 0; index--) message.setStringProperty("property" + index, "value " + index);
        return message;
    }

    int number(String name) { return Integer.parseInt(job.get(name)); }

    boolean flag(String name) { return job.get(name).equals("true"); }

    static double now() { return System.nanoTime() / 1e6; }

    static double cpu() {
        return ((com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean()).getProcessCpuTime() / 1e6;
    }
}
