import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.List;
import javax.jms.*;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;

/** Does a little of what the tests' brokers and Java clients do, to list the classes for a class-data sharing archive. */
public class WarmUpArtemis {
  public static void main(String[] args) {
    try {
      var server = new EmbeddedActiveMQ().setConfigResourcePath("file:" + args[0]).start().getActiveMQServer();
      String uri = "tcp://127.0.0.1:" + freePort();
      server.getRemotingService().createAcceptor("main", uri).start();
      converse(new org.apache.activemq.ActiveMQConnectionFactory(uri).createConnection());
      converse(new org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory(uri).createConnection());
      server.stop();
      System.exit(0);
    } catch (Throwable thrown) {
      thrown.printStackTrace();
      System.exit(1);
    }
  }

  static int freePort() throws Exception {
    try (var socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      return socket.getLocalPort();
    }
  }

  static void converse(Connection connection) throws JMSException {
    connection.start();
    Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
    for (Destination destination : List.of(session.createQueue("queue"), session.createTopic("topic"))) {
      MessageConsumer consumer = session.createConsumer(destination);
      session.createProducer(destination).send(session.createTextMessage("text"));
      session.commit();
      consumer.receive();
      session.commit();
    }
    connection.close();
  }
}
