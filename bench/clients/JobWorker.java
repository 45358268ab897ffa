import jakarta.jms.*;
import java.io.*;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.activemq.ActiveMQConnectionFactory;

/** The Java side of the workers suite, with the client's defaults. It speaks as job-worker.mjs does. */
public class JobWorker {
  public static void main(String[] args) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ");
      run(words[0], words[1], Integer.parseInt(words[2]), Integer.parseInt(words[3]), Long.parseLong(words[4]), words[5].equals("hold"));
    }
  }

  static long memory() {
    System.gc();
    return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
  }

  static void run(String url, String queue, int count, int workers, long late, boolean holds) throws Exception {
    Connection[] connections = new Connection[workers];
    for (int index = 0; index < workers; index++) {
      connections[index] = new ActiveMQConnectionFactory(url).createConnection();
      connections[index].start();
    }
    AtomicInteger left = new AtomicInteger(count);
    java.util.concurrent.CountDownLatch done = new java.util.concurrent.CountDownLatch(1);
    long before = holds ? memory() : 0, start = System.nanoTime();
    for (int index = 0; index < workers; index++) {
      if (index == workers - 1) Thread.sleep(late);
      Session session = connections[index].createSession(false, Session.AUTO_ACKNOWLEDGE);
      session.createConsumer(session.createQueue(queue)).setMessageListener(message -> {
        try {
          if (message.getJMSType() != null) Thread.sleep(Long.parseLong(message.getJMSType()));
        } catch (JMSException | InterruptedException error) {
          throw new RuntimeException(error);
        }
        if (left.decrementAndGet() == 0) done.countDown();
      });
    }
    done.await();
    double elapsed = (System.nanoTime() - start) / 1e6;
    long held = holds ? memory() - before : 0;
    for (Connection connection : connections) connection.close();
    System.out.println("{\"elapsed\":" + elapsed + ",\"held\":" + held + "}");
  }
}
