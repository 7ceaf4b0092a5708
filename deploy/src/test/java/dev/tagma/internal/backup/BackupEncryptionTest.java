package dev.tagma.internal.backup;

import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.exceptionfactory.jagged.x25519.X25519KeyPairGenerator;
import dev.tagma.Bytes;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.testing.Prerequisite;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyPair;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests backup files that are encrypted with age, and the files of their keys. */
class BackupEncryptionTest {
  private static final int CHUNK_BYTES = 64 << 10;
  private static final int TAG_BYTES = 16;
  private static final Bytes SECRET = Bytes.utf8("the service's secret");

  @TempDir
  Path folder;

  private SampleBackups backups;
  private String publicKey;
  private String secretKey;

  @BeforeEach
  void makeAClusterAndAKey() throws Exception {
    backups = new SampleBackups(folder.resolve("c"));
    KeyPair pair = new X25519KeyPairGenerator().generateKeyPair();
    publicKey = pair.getPublic().toString();
    secretKey = new String(pair.getPrivate().getEncoded(), UTF_8).trim();
    Files.writeString(folder.resolve("key"), secretKey);
  }

  /** The plaintexts end just before, at and just after the end of one of age's chunks. */
  @ParameterizedTest
  @ValueSource(ints = {-1, 0, 1})
  void theAgeToolReadsWhatTagmaWritesAndTheReverse(int pastChunk) throws IOException {
    Prerequisite.assumeInstalled("age", "age");
    Shell shell = new Shell(folder);
    shell.run("age-keygen", "-o", "ann").ok();
    shell.run("age-keygen", "-y", "-o", "ann.public", "ann").ok();
    backups.write(folder.resolve("trial"), random(CHUNK_BYTES), AgeRecipients.NONE);
    Bytes value = random(3 * CHUNK_BYTES + pastChunk - (int) Files.size(folder.resolve("trial")));
    backups.write(folder.resolve("plain"), value, AgeRecipients.NONE);
    assertThat(folder.resolve("plain")).hasSize(2 * CHUNK_BYTES + pastChunk);

    backups.write(
        folder.resolve("ours"),
        value,
        AgeRecipients.read(List.of(publicKey), List.of(folder.resolve("ann.public"))));
    shell
        .run("age", "-R", "ann.public", "-r", publicKey, "-o", "binary", "plain")
        .ok();
    shell
        .run("age", "-a", "-R", "ann.public", "-r", publicKey, "-o", "armored", "plain")
        .ok();

    for (String key : List.of("ann", "key")) {
      shell.run("age", "-d", "-i", key, "-o", key + ".out", "ours").ok();
      assertThat(folder.resolve(key + ".out")).hasSameBinaryContentAs(folder.resolve("plain"));
      for (String file : List.of("ours", "binary", "armored")) {
        assertThat(load(file, key)).as(file).isEqualTo(value);
      }
    }
  }

  @Test
  void withoutARecipientsKeyTheFileShowsNothingAndSaysWhatToGive() throws Exception {
    BackupSource withoutKey = encrypt("b", SECRET);
    Files.write(
        folder.resolve("other"),
        new X25519KeyPairGenerator().generateKeyPair().getPrivate().getEncoded());

    assertThat(new String(Files.readAllBytes(withoutKey.file()), UTF_8))
        .doesNotContain(SECRET.toUtf8(), "TAGMBAK");
    assertThatThrownBy(() -> SampleBackups.load(withoutKey))
        .isInstanceOf(ConfigException.class)
        .hasMessageContainingAll("is encrypted with age", "--identity");
    assertThatThrownBy(() -> load("b", "other"))
        .isInstanceOf(FatalException.class)
        .hasMessageContaining("is not encrypted to any key");
    assertThat(load("b", "other", "key")).isEqualTo(SECRET);
  }

  @Test
  void aFileThatIsAlteredCutOrExtendedIsRefused() throws IOException {
    Path file = encrypt("b", random(2 * CHUNK_BYTES)).file();
    byte[] good = Files.readAllBytes(file);
    // The header ends with "--- ", a MAC of 43 characters and a newline. A 16-byte nonce follows.
    int payload = new String(good, UTF_8).indexOf("--- ") + 48 + 16;
    BackupSource source = new BackupSource(file, identities("key"));

    for (int at : IntStream.concat(
            IntStream.rangeClosed(0, payload + TAG_BYTES),
            IntStream.of(
                    payload + CHUNK_BYTES + TAG_BYTES,
                    payload + 2 * (CHUNK_BYTES + TAG_BYTES),
                    good.length - 1)
                .flatMap(edge -> IntStream.rangeClosed(edge - 1, edge + 1)))
        .toArray()) {
      byte[] flipped = Arrays.copyOf(good, Math.max(good.length, at + 1));
      flipped[at] ^= 1;
      for (byte[] bad : List.of(flipped, Arrays.copyOf(good, Math.min(at, good.length - 1)))) {
        Files.write(file, bad);
        assertThatThrownBy(() -> SampleBackups.load(source))
            .as("at %s of %s", at, bad.length)
            .isInstanceOfAny(FatalException.class, ConfigException.class)
            .hasMessageContaining(file.toString());
      }
    }
  }

  @Test
  void keyFilesAreReadAsEditorsSaveThem() throws IOException {
    int files = 0;
    for (String form :
        List.of("%s", "\ufeff# mine\r\n\r\n%s\r\n", "# a\n  %s \t\n\n", "\ufeff%s\n")) {
      for (Charset charset : List.of(UTF_8, UTF_16LE)) {
        if (charset.equals(UTF_8) || form.startsWith("\ufeff")) {
          Path recipients =
              Files.writeString(folder.resolve("public"), form.replace("%s", publicKey), charset);
          Files.writeString(folder.resolve("key"), form.replace("%s", secretKey), charset);
          String name = "b" + files++;
          backups.write(
              folder.resolve(name), SECRET, AgeRecipients.read(List.of(), List.of(recipients)));

          assertThat(load(name, "key")).isEqualTo(SECRET);
        }
      }
    }
  }

  @Test
  void aWrongKeyIsRefusedWithItsPlaceAndWithoutItsText() throws IOException {
    Path keys = folder.resolve("keys");
    Map<String, String> recipientErrors = Map.of(
        "# nobody yet",
        keys + " holds no key",
        publicKey + "\n" + secretKey,
        "line 2 of " + keys + " is a secret key",
        publicKey.substring(0, 61),
        "is not an X25519 public key",
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5",
        "is not an X25519 public key",
        // The point 0, with which the shared secret would be known to all.
        "age1" + "q".repeat(52) + "5cu47z",
        "is not an X25519 public key");
    for (Map.Entry<String, String> error : recipientErrors.entrySet()) {
      Files.writeString(keys, error.getKey());
      assertRefused(() -> AgeRecipients.read(List.of(), List.of(keys)), error.getValue());
    }
    Map<String, String> identityErrors = Map.of(
        "",
        "holds no key",
        publicKey,
        "is not an X25519 secret key",
        secretKey + "Q",
        "line 1 of " + keys,
        "age-encryption.org/v1\n-> scrypt",
        "passphrase");
    for (Map.Entry<String, String> error : identityErrors.entrySet()) {
      Files.writeString(keys, error.getKey());
      assertRefused(() -> identities("keys"), error.getValue());
    }
    assertRefused(() -> AgeRecipients.read(List.of(""), List.of()), "--recipient number 1");
    assertRefused(() -> AgeRecipients.read(List.of(secretKey), List.of()), "is a secret key");
    assertRefused(() -> identities(secretKey), "in place of a file's name");
  }

  @Test
  void theNumberOfRecipientsIsLimited() throws IOException {
    backups.write(
        folder.resolve("b"),
        SECRET,
        AgeRecipients.read(Collections.nCopies(AgeRecipients.MAX_KEYS, publicKey), List.of()));

    assertThat(load("b", "key")).isEqualTo(SECRET);
    assertRefused(
        () -> AgeRecipients.read(
            Collections.nCopies(AgeRecipients.MAX_KEYS + 1, publicKey), List.of()),
        "at most 64");
  }

  private void assertRefused(ThrowingCallable reading, String message) {
    assertThatThrownBy(reading)
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining(message)
        .hasMessageNotContaining(secretKey.substring(20));
  }

  private BackupSource encrypt(String name, Bytes value) throws IOException {
    return backups.write(
        folder.resolve(name), value, AgeRecipients.read(List.of(publicKey), List.of()));
  }

  private Bytes load(String name, String... keyFiles) throws IOException {
    return SampleBackups.load(new BackupSource(folder.resolve(name), identities(keyFiles)));
  }

  private AgeIdentities identities(String... keyFiles) {
    return AgeIdentities.read(Stream.of(keyFiles).map(folder::resolve).toList());
  }

  private static Bytes random(int size) {
    byte[] bytes = new byte[size];
    new Random(1).nextBytes(bytes);
    return Bytes.of(bytes);
  }
}
