import java.io.File;
import java.io.FileOutputStream;
import java.security.KeyStore;

/** Takes the stores' password, then for each store: its file, type, key password, trusted files and key files. */
public class WriteStores {
    public static void main(String[] args) throws Exception {
        char[] password = args[0].toCharArray();
        for (int at = 1; at < args.length; at += 5) {
            boolean legacy = args[at + 1].equals("legacy");
            System.setProperty("keystore.pkcs12.certProtectionAlgorithm", legacy ? "PBEWithSHA1AndRC2_40" : "PBEWithHmacSHA256AndAES_256");
            System.setProperty("keystore.pkcs12.keyProtectionAlgorithm", legacy ? "PBEWithSHA1AndDESede" : "PBEWithHmacSHA256AndAES_256");
            System.setProperty("keystore.pkcs12.macAlgorithm", legacy ? "HmacPBESHA1" : "HmacPBESHA256");
            KeyStore store = KeyStore.getInstance(legacy ? "PKCS12" : args[at + 1]);
            store.load(null, null);
            for (int list = 3; list <= 4; list++) {
                int index = 0;
                for (String file : args[at + list].split(",")) {
                    if (file.isEmpty()) continue;
                    KeyStore source = KeyStore.getInstance(new File(file), password);
                    String alias = source.aliases().nextElement();
                    if (list == 3) store.setCertificateEntry("trusted" + index++, source.getCertificate(alias));
                    else store.setKeyEntry("key" + index++, source.getKey(alias, password), args[at + 2].toCharArray(), source.getCertificateChain(alias));
                }
            }
            try (FileOutputStream out = new FileOutputStream(args[at])) {
                store.store(out, password);
            }
        }
    }
}
