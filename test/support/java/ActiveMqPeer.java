import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Collection;
import java.util.List;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.transport.DefaultTransportListener;

/** The peer on ActiveMQ Classic's client, which speaks OpenWire. */
public class ActiveMqPeer implements Peer.Provider {
  public static void main(String[] args) throws Exception {
    Peer.serve(new ActiveMqPeer());
  }

  @Override public Connection connect(JsonNode call, List<String> events) throws Exception {
    var factory = new ActiveMQConnectionFactory(Peer.text(call, "url"));
    factory.setTrustedPackages(List.of("java.lang", "java.util"));
    if (call.has("username")) factory.setUserName(Peer.text(call, "username"));
    if (call.has("password")) factory.setPassword(Peer.text(call, "password"));
    if (call.has("clientId")) factory.setClientID(Peer.text(call, "clientId"));
    var connection = (ActiveMQConnection) factory.createConnection();
    connection.setClientInternalExceptionListener(thrown -> events.add(thrown.toString()));
    connection.addTransportListener(new DefaultTransportListener() {
      @Override public void transportInterupted() { events.add("interrupted"); }
      @Override public void transportResumed() { events.add("resumed"); }
    });
    return connection;
  }

  @Override public String brokerName(Connection connection) {
    return ((ActiveMQConnection) connection).getBrokerName();
  }

  @Override public void abort(Connection connection) throws Exception {
    ((ActiveMQConnection) connection).getTransport().stop();
  }

  @Override public int individualAcknowledge() {
    return ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE;
  }

  @Override public Destination destination(String name) {
    return ActiveMQDestination.createDestination(name, ActiveMQDestination.QUEUE_TYPE);
  }

  @Override public String nameOf(Destination destination) {
    return destination.toString();
  }

  @Override public boolean isCompressed(Message message) {
    return ((ActiveMQMessage) message).isCompressed();
  }

  @Override public Collection<String> propertyNames(Message message) {
    try {
      return ((ActiveMQMessage) message).getProperties().keySet();
    } catch (IOException unreadable) {
      throw new UncheckedIOException(unreadable);
    }
  }
}
