import com.fasterxml.jackson.databind.json.JsonMapper;
import java.net.URI;
import java.util.List;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.broker.BrokerFactory;

/** Does a little of what the tests' brokers and Java clients do, to list the classes for a class-data sharing archive. */
public class WarmUpActiveMq {
  public static void main(String[] args) {
    try {
      var json = JsonMapper.builder().build();
      json.writeValueAsString(java.util.Map.of("list", List.of(json.readTree("{\"id\":1}"))));
      javax.net.ssl.SSLContext.getDefault().createSSLEngine();
      var broker = BrokerFactory.createBroker(new URI("xbean:file:" + args[0] + "?validate=false"), true);
      int port = broker.getTransportConnectors().get(0).getServer().getSocketAddress().getPort();
      converse(new ActiveMQConnectionFactory("failover:(tcp://127.0.0.1:" + port + ")").createConnection());
      broker.stop();
      System.exit(0);
    } catch (Throwable thrown) {
      thrown.printStackTrace();
      System.exit(1);
    }
  }

  static void converse(Connection connection) throws JMSException {
    connection.start();
    Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
    for (Destination destination : List.of(session.createQueue("queue"), session.createTopic("topic"))) {
      MessageConsumer consumer = session.createConsumer(destination, "size > 0");
      Message message = session.createTextMessage("text");
      message.setIntProperty("size", 1);
      session.createProducer(destination).send(message);
      session.commit();
      consumer.receive();
      session.commit();
    }
    connection.close();
  }
}
