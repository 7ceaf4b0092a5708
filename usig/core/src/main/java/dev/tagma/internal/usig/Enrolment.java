package dev.tagma.internal.usig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.Setting;
import dev.tagma.internal.yaml.YamlFile;
import java.nio.file.Path;
import java.util.List;

/**
 * The public data of a new counter of the signature form.
 *
 * @param sample its certificate for the value 0, which comes before any stream. It shows that the
 *     pin describes the counter and the key that are really there
 * @param keyCertificate what a TPM 1.2 says of that key's attributes, or else nothing
 */
public record Enrolment(UsigPin pin, Bytes sample, Bytes keyCertificate) {
  public static final List<String> KEYS =
      List.of("usig", "usig-key", "usig-millis", "sample", "key-certificate");

  private static final int FORMAT = 1;
  private static final int MAX_BYTES = 2048;

  /** Returns what a sample certifies, which is no message of any cluster. */
  public static byte[] subject() {
    return Digest.of(Bytes.utf8("tagma/1 enrolment")).encode();
  }

  /** Reads one, and checks it. */
  public static Enrolment read(Path path) {
    return read(YamlFile.read(path, FORMAT, KEYS.toArray(String[]::new)));
  }

  /** Reads one from a file that has its {@link #KEYS}, and checks it. */
  public static Enrolment read(Section file) {
    Enrolment enrolment = new Enrolment(
        ClusterFile.usig(file),
        file.get("sample").hexUpTo(MAX_BYTES),
        file.find("key-certificate").map(each -> each.hexUpTo(MAX_BYTES)).orElse(Bytes.EMPTY));
    return file.get("usig-key").as(unused -> enrolment.check());
  }

  /** Refuses a counter that could bind two messages to one value. */
  public Enrolment check() {
    if (pin.backend() == UsigBackend.NONSECURE) {
      throw new ConfigException("a nonsecure counter is not enrolled");
    }
    if (pin.backend() == UsigBackend.TPM12) {
      Tpm12Pin.parse(pin.key()).checkCertified(keyCertificate);
    }
    if (!UiChecker.ofPin(pin, Ed25519Signatures.fastest()).verify(0, subject(), sample)) {
      throw new ConfigException("the sample UI was not made by this key and counter"
          + (pin.backend() == UsigBackend.TPM2 ? ", or the key is not the owner's" : ""));
    }
    return this;
  }

  public String text() {
    return "# A trusted counter, for 'tagma init --enrolments'. This file is public.\n"
        + "format: " + FORMAT + "\n"
        + lines();
  }

  public String lines() {
    return ClusterFile.lines(pin)
        + Setting.hexLine("sample", sample)
        + Setting.hexLine("key-certificate", keyCertificate);
  }
}
