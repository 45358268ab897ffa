import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.jms.*;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;

/** Sends or drains bytes with Artemis's own client: one job for each line of input, one result for each line of output. */
public class ArtemisWorker {
    static final Pattern FIELD = Pattern.compile("\"(\\w+)\":\"?([^\",}]*)");

    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            Map<String, String> job = new HashMap<>();
            for (Matcher field = FIELD.matcher(line); field.find(); ) job.put(field.group(1), field.group(2));
            run(job);
        }
    }

    static void run(Map<String, String> job) throws Exception {
        int count = Integer.parseInt(job.get("count"));
        try (ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(job.get("url"));
                Connection connection = factory.createConnection()) {
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            Queue queue = session.createQueue(job.get("destination"));
            connection.start();
            double cpu = cpu();
            long start = System.nanoTime();
            if (job.get("work").equals("send")) send(session, queue, count, job);
            else drain(session, queue, count);
            session.close();
            System.out.println("{\"count\":" + count + ",\"elapsed\":" + (System.nanoTime() - start) / 1e6 + ",\"cpu\":" + (cpu() - cpu) + "}");
        }
    }

    static void send(Session session, Queue queue, int count, Map<String, String> job) throws Exception {
        MessageProducer producer = session.createProducer(queue);
        producer.setDeliveryMode(job.get("persistent").equals("true") ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
        int window = Integer.parseInt(job.get("window"));
        Semaphore room = new Semaphore(window);
        CompletionListener confirmed = new CompletionListener() {
            public void onCompletion(Message message) { room.release(); }
            public void onException(Message message, Exception error) { error.printStackTrace(); System.exit(1); }
        };
        byte[] body = new byte[Integer.parseInt(job.get("size"))];
        for (int index = 0; index < count; index++) {
            BytesMessage message = session.createBytesMessage();
            message.writeBytes(body);
            room.acquire();
            producer.send(message, confirmed);
        }
        room.acquire(window);
    }

    static void drain(Session session, Queue queue, int count) throws Exception {
        CountDownLatch left = new CountDownLatch(count);
        session.createConsumer(queue).setMessageListener(message -> left.countDown());
        left.await();
    }

    static double cpu() {
        return ((com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean()).getProcessCpuTime() / 1e6;
    }
}
