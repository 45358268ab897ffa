import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.LockSupport;
import org.apache.activemq.artemis.api.core.Message;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.postoffice.QueueBinding;
import org.apache.activemq.artemis.core.postoffice.RoutingStatus;
import org.apache.activemq.artemis.core.protocol.openwire.OpenWireConnection;
import org.apache.activemq.artemis.core.protocol.openwire.OpenWireInterceptor;
import org.apache.activemq.artemis.core.protocol.openwire.amq.AMQSession;
import org.apache.activemq.artemis.core.server.ActivateCallback;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.ServerConsumer;
import org.apache.activemq.artemis.core.server.ServerSession;
import org.apache.activemq.artemis.core.server.plugin.ActiveMQServerPlugin;
import org.apache.activemq.artemis.core.transaction.Transaction;
import org.apache.activemq.artemis.core.config.impl.SecurityConfiguration;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.spi.core.protocol.RemotingConnection;
import org.apache.activemq.artemis.spi.core.security.ActiveMQJAASSecurityManager;
import org.apache.activemq.artemis.spi.core.security.jaas.InVMLoginModule;
import org.apache.activemq.command.Command;
import org.apache.activemq.command.TransactionInfo;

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

  /** Holds a new consumer back until the sessions of lost links have closed, which requeues their messages. */
  public static class RequeueFirst implements ActiveMQServerPlugin {
    /** A session may never close: Artemis can leave one behind, and the waiting consumer may be its own. */
    static final Duration PATIENCE = Duration.ofSeconds(5);
    final Set<String> consumingSessions = ConcurrentHashMap.newKeySet();
    ActiveMQServer server;

    @Override public void registered(ActiveMQServer server) {
      this.server = server;
    }

    @Override public void afterCreateConsumer(ServerConsumer consumer) {
      consumingSessions.add(consumer.getSessionID());
    }

    @Override public void beforeCreateConsumer(
        long id, QueueBinding binding, SimpleString filter, boolean browseOnly, boolean supportsLargeMessages) {
      long deadline = System.nanoTime() + PATIENCE.toNanos();
      while (consumingSessions.stream().anyMatch(this::isClosing)) {
        if (System.nanoTime() > deadline) consumingSessions.removeIf(this::isClosing);
        LockSupport.parkNanos(1_000_000);
      }
    }

    boolean isClosing(String id) {
      var session = server.getSessionByID(id);
      if (session == null) consumingSessions.remove(id);
      return session != null && !session.getRemotingConnection().getTransportConnection().isOpen();
    }
  }

  /** Counts one replicated write too many for the sender of the first message to `miscounted`, as when a backup joins. */
  public static class Miscount implements ActiveMQServerPlugin {
    boolean isDone;

    @Override public void afterSend(
        ServerSession session, Transaction tx, Message message, boolean direct, boolean noAutoCreateQueue, RoutingStatus result) {
      if (isDone || !message.getAddress().equals("miscounted")) return;
      isDone = true;
      session.getSessionContext().replicationDone();
    }
  }

  /**
   * Holds a command of the class that a client's id names, as in `hold-ConsumerInfo`, until a stopping broker has
   * closed its store. A busy broker can be that late with any command that it has read.
   */
  public static class HoldUntilStopped implements ActiveMQServerPlugin, ActivateCallback, OpenWireInterceptor {
    final Phaser stopping = new Phaser(1);
    ActiveMQServer server;

    @Override public void registered(ActiveMQServer server) {
      this.server = server;
      server.registerActivateCallback(this);
    }

    @Override public void activated() {
      server.getRemotingService().addIncomingInterceptor(this);
    }

    @Override public boolean intercept(Command command, RemotingConnection connection) {
      String name = "hold-" + command.getClass().getSimpleName();
      boolean isBeginning = command instanceof TransactionInfo info && info.getType() == TransactionInfo.BEGIN;
      if (stopping.getPhase() == 0 && !isBeginning && name.equals(connection.getClientID())) {
        System.out.println(name);
        stopping.awaitAdvance(0);
      }
      return true;
    }

    @Override public void deActivate() {
      try {
        server.getStorageManager().stop();
      } catch (Exception thrown) {
        thrown.printStackTrace();
      }
      stopping.arrive();
    }
  }

  /**
   * Holds a call of the session's method that a client's id names, as in `close-before-resetTX`, until a stopping broker
   * has closed that session. The connection's other sessions close only once the client has left, as if the first were
   * slow to close. Artemis closes them in no fixed order, and runs the connection's commands meanwhile.
   */
  public static class CloseMidCommand implements ActiveMQServerPlugin, ActivateCallback, OpenWireInterceptor {
    static final String PREFIX = "close-before-";
    /** A client that has noticed nothing never leaves. */
    static final Duration PATIENCE = Duration.ofSeconds(5);
    record Held(ServerSession session, CompletableFuture<Void> closed) {}
    final Map<RemotingConnection, Held> held = new ConcurrentHashMap<>();
    ActiveMQServer server;

    @Override public void registered(ActiveMQServer server) {
      this.server = server;
      server.registerActivateCallback(this);
    }

    @Override public void activated() {
      server.getRemotingService().addIncomingInterceptor(this);
    }

    @Override public boolean intercept(Command command, RemotingConnection remoting) {
      if (remoting instanceof OpenWireConnection connection && String.valueOf(connection.getClientID()).startsWith(PREFIX))
        for (var id : connection.getState().getSessionIds()) wrap(connection.getSession(id), connection);
      return true;
    }

    @Override public void afterCloseSession(ServerSession session, boolean failed) {
      Held call = held.get(session.getRemotingConnection());
      if (call != null && call.session == session) call.closed.complete(null);
    }

    /** Artemis has no hook between the steps of a command. */
    void wrap(AMQSession owner, OpenWireConnection connection) {
      ServerSession session = owner.getCoreSession();
      if (Proxy.isProxyClass(session.getClass())) return;
      Object proxy = Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {ServerSession.class}, (self, method, args) -> {
        String name = method.getName();
        if (name.equals("close")) closeHeldSession(connection);
        // Every send and acknowledgement calls resetTX. Only a transaction's acknowledgement is held there.
        boolean isSkipped = name.equals("resetTX") && (args[0] == null || session.getServerConsumers().isEmpty());
        if (!isSkipped && connection.getClientID().equals(PREFIX + name)) hold(session, connection);
        try {
          return method.invoke(session, args);
        } catch (InvocationTargetException thrown) {
          throw thrown.getCause();
        }
      });
      try {
        var field = AMQSession.class.getDeclaredField("coreSession");
        field.setAccessible(true);
        field.set(owner, proxy);
      } catch (ReflectiveOperationException thrown) {
        throw new IllegalStateException(thrown);
      }
    }

    void hold(ServerSession session, RemotingConnection connection) {
      Held call = new Held(session, new CompletableFuture<>());
      if (held.putIfAbsent(connection, call) != null) return;
      System.out.println(connection.getClientID());
      call.closed.join();
    }

    void closeHeldSession(RemotingConnection connection) throws Exception {
      Held call = held.get(connection);
      if (call == null || call.closed.isDone()) return;
      call.session.close(false);
      long deadline = System.nanoTime() + PATIENCE.toNanos();
      while (connection.getTransportConnection().isOpen() && System.nanoTime() < deadline) LockSupport.parkNanos(1_000_000);
    }
  }
}
