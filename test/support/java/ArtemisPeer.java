import com.fasterxml.jackson.databind.JsonNode;
import java.util.*;
import java.util.regex.Pattern;
import javax.jms.*;
import org.apache.activemq.artemis.api.core.client.FailoverEventType;
import org.apache.activemq.artemis.api.jms.ActiveMQJMSConstants;
import org.apache.activemq.artemis.core.remoting.impl.netty.NettyConnection;
import org.apache.activemq.artemis.jms.client.ActiveMQConnection;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;
import org.apache.activemq.artemis.jms.client.ActiveMQDestination;

/** The peer on Artemis's own JMS client, which speaks the CORE protocol. */
public class ArtemisPeer implements Peer.Provider {
  public static void main(String[] args) throws Exception {
    Peer.serve(new ArtemisPeer());
  }

  @Override public Connection connect(JsonNode call, List<String> events) throws Exception {
    var factory = new ActiveMQConnectionFactory(Peer.text(call, "url"));
    var connection = (ActiveMQConnection) factory.createConnection(Peer.text(call, "username"), Peer.text(call, "password"));
    if (call.has("clientId")) connection.setClientID(Peer.text(call, "clientId"));
    connection.setFailoverListener(event -> {
      if (event == FailoverEventType.FAILURE_DETECTED) events.add("interrupted");
      if (event == FailoverEventType.FAILOVER_COMPLETED) events.add("resumed");
    });
    return connection;
  }

  @Override public String brokerName(Connection connection) {
    throw new UnsupportedOperationException("Artemis does not tell its own client its name");
  }

  @Override public void abort(Connection connection) {
    var link = ((ActiveMQConnection) connection).getSessionFactory().getConnection().getTransportConnection();
    ((NettyConnection) link).getChannel().close().syncUninterruptibly();
  }

  @Override public int individualAcknowledge() {
    return ActiveMQJMSConstants.INDIVIDUAL_ACKNOWLEDGE;
  }

  /** Takes a name as Classic's client does. Of the options after a question mark, only the priority has an equal. */
  @Override public Destination destination(String withOptions) {
    String name = withOptions.split("\\?")[0].replace('>', '#');
    var priority = Pattern.compile("consumer\\.priority=(\\d+)").matcher(withOptions);
    if (priority.find()) name += "?consumer-priority=" + priority.group(1);
    return ActiveMQDestination.fromPrefixedName(name.contains("://") ? name : "queue://" + name);
  }

  @Override public String nameOf(Destination destination) {
    var named = (ActiveMQDestination) destination;
    return (named.isTemporary() ? "temp-" : "") + (named.isQueue() ? "queue://" : "topic://") + named.getAddress();
  }

  /** This client inflates a message before it hands it over, and leaves no trace. */
  @Override public boolean isCompressed(Message message) {
    return false;
  }

  @Override public Collection<String> propertyNames(Message message) throws JMSException {
    var names = Collections.list((Enumeration<?>) message.getPropertyNames());
    return names.stream().map(String::valueOf).filter(name -> !name.startsWith("JMSX")).toList();
  }
}
