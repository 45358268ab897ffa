import javax.jms.Connection;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;

/** An ordinary JMS producer: it sends job ids as Integer ObjectMessages, odd ones to suspend and even ones to delete. */
public class JobSender {
  public static void main(String[] args) throws Exception {
    String url = System.getenv().getOrDefault("MQ_URL", "failover:(tcp://127.0.0.1:61616)?maxReconnectAttempts=10");
    Connection connection = new ActiveMQConnectionFactory(url).createConnection();
    try {
      Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
      var producer = session.createProducer(null);
      for (int id = 1; id <= 10; id++) {
        var queue = session.createQueue(id % 2 == 1 ? "JOBS.suspend" : "JOBS.delete");
        producer.send(queue, session.createObjectMessage(id));
      }
    } finally {
      connection.close();
    }
  }
}
