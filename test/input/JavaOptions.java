import java.lang.reflect.Method;
import java.util.Set;

/** Prints `class option type` for each setter of the named classes to which a connection string can give a value. */
public class JavaOptions {
    private static final Set<String> FROM_TEXT = Set.of(
        "boolean", "Boolean", "short", "int", "Integer", "long", "Long", "double", "String", "String[]", "List", "URI");

    public static void main(String[] names) throws Exception {
        for (String name : names) {
            for (Method method : Class.forName(name).getMethods()) {
                if (!method.getName().startsWith("set") || method.getParameterCount() != 1) continue;
                String type = method.getParameterTypes()[0].getSimpleName();
                if (FROM_TEXT.contains(type)) System.out.println(name + " " + method.getName().substring(3) + " " + type);
            }
        }
    }
}
