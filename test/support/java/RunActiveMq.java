import java.net.URI;
import org.apache.activemq.broker.BrokerFactory;
import org.apache.activemq.broker.BrokerService;

/** Runs the broker of an activemq.xml, given as an xbean: URI, until it stops. */
public class RunActiveMq {
  public static void main(String[] args) {
    try {
      BrokerService broker;
      // A broker that loses its store's lock asks to be started again, and bin/activemq obliges.
      do {
        broker = BrokerFactory.createBroker(new URI(args[0]), true);
        broker.waitUntilStopped();
      } while (broker.isRestartRequested());
      System.exit(0);
    } catch (Throwable thrown) {
      thrown.printStackTrace();
      System.exit(1);
    }
  }
}
