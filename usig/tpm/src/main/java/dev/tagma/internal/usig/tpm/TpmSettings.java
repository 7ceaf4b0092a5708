package dev.tagma.internal.usig.tpm;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.Setting;
import dev.tagma.internal.yaml.YamlFile;
import java.nio.file.Path;
import java.util.Optional;

/**
 * A driver's {@code tpm.yaml}.
 *
 * @param tpm a device file or a socket, or empty for the emulator in the driver's own folder
 */
record TpmSettings(Optional<Path> tpm, UsigPin pin, TpmAccess access) {
  static final String FILE = "tpm.yaml";

  private static final int FORMAT = 1;
  private static final int MAX_BYTES = 2048;

  static TpmSettings read(Path folder) {
    Section file = YamlFile.read(
        folder.resolve(FILE),
        FORMAT,
        "tpm",
        "usig",
        "usig-key",
        "usig-millis",
        "key",
        "key-secret",
        "hierarchy-secret");
    UsigPin pin = ClusterFile.usig(file);
    if (!pin.backend().isTpm()) {
      throw file.get("usig").error("must be tpm12 or tpm2");
    }
    return new TpmSettings(
        file.find("tpm").map(Setting::path).map(folder::resolve),
        pin,
        new TpmAccess(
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
            ClusterFile.lines(pin),
            Setting.hexLine("key", access.key()),
            Setting.hexLine("key-secret", access.keyAuth()),
            Setting.hexLine("hierarchy-secret", access.hierarchyAuth()));
  }

  private static Bytes secret(Section file, String key) {
    return file.find(key).map(setting -> setting.hexUpTo(MAX_BYTES)).orElse(Bytes.EMPTY);
  }

  private static String quoted(Path path) {
    return "'" + path.toString().replace("'", "''") + "'";
  }
}
