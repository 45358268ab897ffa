import java.net.URI;
import java.util.Arrays;
import org.apache.activemq.broker.BrokerFactory;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerPluginSupport;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.ConnectionContext;
import org.apache.activemq.broker.TransportConnection;
import org.apache.activemq.command.ConnectionInfo;

/** Runs the broker of an activemq.xml, given as an xbean: URI, until it stops. */
public class RunActiveMq {
  public static void main(String[] args) {
    try {
      BrokerService broker;
      // A broker that loses its store's lock asks to be started again, and bin/activemq obliges.
      do {
        BrokerFactory.setStartDefault(false);
        broker = BrokerFactory.createBroker(new URI(args[0]), false);
        BrokerPlugin[] own = broker.getPlugins() == null ? new BrokerPlugin[0] : broker.getPlugins();
        BrokerPlugin[] all = Arrays.copyOf(own, own.length + 1);
        all[own.length] = new AnswerRefusedLogins();
        broker.setPlugins(all);
        broker.start();
        broker.waitUntilStopped();
      } while (broker.isRestartRequested());
      System.exit(0);
    } catch (Throwable thrown) {
      thrown.printStackTrace();
      System.exit(1);
    }
  }

  /** ActiveMQ hangs up without its refusal if a login fails before the accepting thread has finished starting the connection. */
  static class AnswerRefusedLogins extends BrokerPluginSupport {
    @Override
    public void addConnection(ConnectionContext context, ConnectionInfo info) throws Exception {
      try {
        super.addConnection(context, info);
      } catch (Exception refusal) {
        while (context.getConnection() instanceof TransportConnection connection && connection.isStarting()) Thread.yield();
        throw refusal;
      }
    }
  }
}
