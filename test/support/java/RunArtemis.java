import org.apache.activemq.artemis.core.config.impl.SecurityConfiguration;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.spi.core.security.ActiveMQJAASSecurityManager;
import org.apache.activemq.artemis.spi.core.security.jaas.InVMLoginModule;

/** Runs the broker of a broker.xml. After its path come three arguments for each user: name, password and roles. */
public class RunArtemis {
  public static void main(String[] args) {
    try {
      var users = new SecurityConfiguration();
      for (int at = 1; at < args.length; at += 3) {
        users.addUser(args[at], args[at + 1]);
        for (String role : args[at + 2].split(",")) users.addRole(args[at], role);
      }
      var broker = new EmbeddedActiveMQ()
          .setConfigResourcePath("file:" + args[0])
          .setSecurityManager(new ActiveMQJAASSecurityManager(InVMLoginModule.class.getName(), users));
      Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(broker)));
      broker.start();
      // A standby may have no thread of its own that keeps the JVM alive.
      Thread.currentThread().join();
    } catch (Throwable thrown) {
      thrown.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  static void stop(EmbeddedActiveMQ broker) {
    try {
      broker.getActiveMQServer().stop(true);
    } catch (Exception thrown) {
      thrown.printStackTrace();
    }
  }
}
