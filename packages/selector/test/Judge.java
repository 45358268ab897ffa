import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import javax.jms.InvalidSelectorException;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.filter.BooleanExpression;
import org.apache.activemq.filter.MessageEvaluationContext;
import org.apache.activemq.selector.SelectorParser;

/**
 * Runs ActiveMQ's selector evaluator. Reads lines of "message NAME:TYPE:VALUE..." and "selector TEXT", with VALUE and
 * TEXT in Base64. For each selector it prints "invalid", or a 0 or 1 for each message read so far.
 */
public class Judge {
  public static void main(String[] args) throws Exception {
    List<ActiveMQMessage> messages = new ArrayList<>();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ");
      if (words[0].equals("message")) messages.add(message(words));
      else System.out.println(verdicts(decode(words[1]), messages));
    }
  }

  static String decode(String base64) {
    return new String(Base64.getDecoder().decode(base64), StandardCharsets.UTF_8);
  }

  static ActiveMQMessage message(String[] words) throws Exception {
    ActiveMQMessage message = new ActiveMQMessage();
    for (int index = 1; index < words.length; index++) {
      String[] parts = words[index].split(":", -1);
      message.setProperty(parts[0], value(parts[1], decode(parts[2])));
    }
    return message;
  }

  static Object value(String type, String text) {
    switch (type) {
      case "boolean": return Boolean.valueOf(text);
      case "byte": return Byte.valueOf(text);
      case "short": return Short.valueOf(text);
      case "int": return Integer.valueOf(text);
      case "long": return Long.valueOf(text);
      case "float": return Float.valueOf(text);
      case "double": return Double.valueOf(text);
      case "char": return text.charAt(0);
      default: return text;
    }
  }

  static String verdicts(String text, List<ActiveMQMessage> messages) {
    BooleanExpression selector;
    try {
      selector = SelectorParser.parse(text);
    } catch (InvalidSelectorException invalid) {
      return "invalid";
    }
    StringBuilder verdicts = new StringBuilder();
    for (ActiveMQMessage message : messages) verdicts.append(matches(selector, message) ? '1' : '0');
    return verdicts.toString();
  }

  static boolean matches(BooleanExpression selector, ActiveMQMessage message) {
    MessageEvaluationContext context = new MessageEvaluationContext();
    context.setMessageReference(message);
    try {
      return selector.matches(context);
    } catch (Exception mismatchedTypes) {
      return false;
    }
  }
}
