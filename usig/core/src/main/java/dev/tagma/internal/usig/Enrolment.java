package dev.tagma.internal.usig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.yaml.YamlFile;
import dev.tagma.internal.yaml.YamlSection;
import dev.tagma.internal.yaml.YamlSetting;
import java.nio.file.Path;
import java.util.List;

/**
 * The public data of a new trusted counter of the signature form, which its host hands to whoever
 * writes the configuration.
 *
 * @param pin what the configuration is to pin about the counter
 * @param sample the proof of the counter's USIG certificate for the value 0, which no stream uses.
 *     It shows that the pin describes the counter and the key that the host really has
 * @param keyCertificate a TPM 1.2's signed statement of the key's attributes, or empty for any
 *     other back end
 */
public record Enrolment(UsigPin pin, Bytes sample, Bytes keyCertificate) {
  public static final List<String> YAML_KEYS =
      List.of("usig", "usig-key", "usig-millis", "sample", "key-certificate");

  private static final int FORMAT = 1;
  private static final int MAX_BYTES = 2048;

  /**
   * Returns the fixed hash that an enrolment's sample certifies. It differs from the subject of
   * every message of every cluster.
   */
  public static byte[] sampleSubject() {
    return Digest.of(Bytes.utf8("tagma/1 enrolment")).encode();
  }

  /** Reads an enrolment file, and checks the enrolment. */
  public static Enrolment read(Path path) {
    return read(YamlFile.read(path, FORMAT, YAML_KEYS.toArray(String[]::new)));
  }

  /**
   * Reads an enrolment from a YAML section that has the {@link #YAML_KEYS}, and checks the
   * enrolment.
   */
  public static Enrolment read(YamlSection file) {
    Enrolment enrolment = new Enrolment(
        ClusterFile.readUsigPin(file),
        file.get("sample").hexUpTo(MAX_BYTES),
        file.find("key-certificate").map(each -> each.hexUpTo(MAX_BYTES)).orElse(Bytes.EMPTY));
    return file.get("usig-key").as(unused -> enrolment.check());
  }

  /**
   * Checks that the sample was made by the pinned key and counter. It also refuses a nonsecure
   * counter, and a TPM's key or counter whose attributes are unsafe, such as a key that can leave
   * its TPM.
   *
   * @return this enrolment
   * @throws ConfigException if the counter is refused
   */
  public Enrolment check() {
    if (pin.backend() == UsigBackend.NONSECURE) {
      throw new ConfigException("a nonsecure counter is not enrolled");
    }
    if (pin.backend() == UsigBackend.TPM12) {
      Tpm12Pin.parse(pin.key()).checkKeyCertificate(keyCertificate);
    }
    if (!UsigCertificateChecker.ofPin(pin, Ed25519Signatures.fastest())
        .verify(0, sampleSubject(), sample)) {
      throw new ConfigException("the sample USIG certificate was not made by this key and counter"
          + (pin.backend() == UsigBackend.TPM2 ? ", or the key is not the owner's" : ""));
    }
    return this;
  }

  /** Returns the content of an enrolment file. */
  public String text() {
    return "# A trusted counter, for 'tagma init --enrolments'. This file is public.\n"
        + "format: " + FORMAT + "\n"
        + lines();
  }

  /** Returns the enrolment's YAML lines without a header, for use within another file. */
  public String lines() {
    return ClusterFile.toYaml(pin)
        + YamlSetting.hexLine("sample", sample)
        + YamlSetting.hexLine("key-certificate", keyCertificate);
  }
}
