package dev.tagma.internal.usig.tpm;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.yaml.YamlFile;
import dev.tagma.internal.yaml.YamlSection;
import dev.tagma.internal.yaml.YamlSetting;
import java.nio.file.Path;
import java.util.Optional;

/**
 * The settings of a TPM driver: the file {@code tpm.yaml} in the counter's folder.
 *
 * @param tpm the TPM's device file or socket, or empty for the emulated TPM in the counter's folder
 */
record TpmSettings(Optional<Path> tpm, UsigPin pin, TpmCredentials credentials) {
  static final String FILE = "tpm.yaml";

  private static final int FORMAT = 1;
  private static final int MAX_BYTES = 2048;

  static TpmSettings read(Path folder) {
    YamlSection file = YamlFile.read(
        folder.resolve(FILE),
        FORMAT,
        "tpm",
        "usig",
        "usig-key",
        "usig-millis",
        "key",
        "key-secret",
        "hierarchy-secret");
    UsigPin pin = ClusterFile.readUsigPin(file);
    if (!pin.backend().isTpm()) {
      throw file.get("usig").error("must be tpm12 or tpm2");
    }
    return new TpmSettings(
        file.find("tpm").map(YamlSetting::path).map(folder::resolve),
        pin,
        new TpmCredentials(
            file.get("key").hexUpTo(MAX_BYTES),
            secret(file, "key-secret"),
            secret(file, "hierarchy-secret")));
  }

  static Swtpm emulator(Path folder, UsigBackend backend) {
    return new Swtpm(backend, folder.resolve("swtpm"));
  }

  String text() {
    return """
        # A trusted counter in a TPM. Whoever can read this file can spend its values.
        format: %s

        # The TPM's device file or socket. Without one, it is the emulator in swtpm/.
        %s

        %s%s%s%s""".formatted(
            FORMAT,
            tpm.map(path -> "tpm: " + quoted(path.toAbsolutePath())).orElse("# tpm:"),
            ClusterFile.toYaml(pin),
            YamlSetting.hexLine("key", credentials.key()),
            YamlSetting.hexLine("key-secret", credentials.keyAuth()),
            YamlSetting.hexLine("hierarchy-secret", credentials.hierarchyAuth()));
  }

  private static Bytes secret(YamlSection file, String key) {
    return file.find(key).map(setting -> setting.hexUpTo(MAX_BYTES)).orElse(Bytes.EMPTY);
  }

  private static String quoted(Path path) {
    return "'" + path.toString().replace("'", "''") + "'";
  }
}
