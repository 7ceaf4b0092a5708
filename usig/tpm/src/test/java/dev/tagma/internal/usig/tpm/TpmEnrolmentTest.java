package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.cluster.UsigBackend.TPM12;
import static dev.tagma.internal.cluster.UsigBackend.TPM2;
import static dev.tagma.internal.usig.tpm.Rig.password;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.Struct;
import dev.tagma.internal.usig.daemon.Refusal;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tss.tpm.TPM_RC;
import tss.tpm.TPM_RH;

/** An enrolment adds one counter to a TPM, or else changes nothing. */
@Tag("long")
class TpmEnrolmentTest {
  private static final int CC_FLUSH_CONTEXT = 0x165;
  private static final Passwords RIGHT = passwords("owner-word", "hierarchy-word");

  @RegisterExtension
  final Rig rig = new Rig();

  @BothVersions
  void emulatorOfItsOwnKeepsItsCountFromDriverToDriver(UsigBackend version) throws Exception {
    Path folder = rig.newPath();
    Enrolment enrolment = TpmEnrolment.emulate(version, folder).enrolment();

    for (long value = 1; value <= 2; value++) {
      try (Driver driver = new Driver(folder, enrolment)) {
        driver.certifies(value);
        assertThat(driver.certifier.isEmulated()).isTrue();
      }
    }
    assertThat(Enrolment.read(folder.resolve("enrolment.yaml"))).isEqualTo(enrolment);
  }

  @BothVersions
  void passwordsAreHonouredAndTheOwnersIsNotStored(UsigBackend version) throws Exception {
    Path folder = rig.newPath();
    Enrolment enrolment =
        TpmEnrolment.create(version, folder, guarded(version).socket(), RIGHT).enrolment();

    rig.keep(new Driver(folder, enrolment)).certifies(1);
    assertThat(TpmSettings.read(folder).access().keySecret())
        .isEqualTo(secret(version, "key-word"));
    for (Path file : Folders.list(folder)) {
      assertThat(new String(Files.readAllBytes(file), UTF_8))
          .doesNotContain("owner-word", HexFormat.of().formatHex(secret(version, "owner-word")));
    }
  }

  @BothVersions
  void wrongOwnerPasswordIsNamedAndTriedOnce(UsigBackend version) throws Exception {
    assertTriedOnce(version, passwords("wrong", "hierarchy-word"), "owner");
  }

  @BothVersions
  void wrongHierarchyPasswordIsNamedAndTriedOnce(UsigBackend version) throws Exception {
    assertTriedOnce(
        version, passwords("owner-word", "wrong"), version == TPM2 ? "endorsement" : "srk");
  }

  @BothVersions
  void missingPasswordsAreNamed(UsigBackend version) throws Exception {
    assertTriedOnce(version, Passwords.NONE, version == TPM2 ? "owner" : "srk");
  }

  @Test
  void keyPasswordThatIsTooLongForTpm2IsRefused() throws Exception {
    Emulator tpm = rig.blank(TPM2);
    Passwords passwords = new Passwords(
        Optional.empty(), Optional.empty(), Optional.empty(), password("x".repeat(33)));

    assertThat(failure(TPM2, tpm, tpm.socket(), passwords))
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining("up to 32 bytes");
  }

  @BothVersions
  void secondCounterNeedsNoPasswordsAndLeavesTheFirstAlone(UsigBackend version) throws Exception {
    // On a TPM 1.2 the secrets of the owner and the storage root key are 20 zero bytes here.
    Emulator tpm = rig.enrolled(version);
    List<Integer> before = tpm.handles();
    Path folder = rig.newPath();

    Enrolment second =
        TpmEnrolment.create(version, folder, tpm.socket(), Passwords.NONE).enrolment();

    assertThat(tpm.handles())
        .containsAll(before)
        .hasSize(before.size() + (version == TPM2 ? 2 : 1));
    try (Driver driver = new Driver(folder, second)) {
      driver.certifies(1);
    }
    if (version == TPM12) {
      rig.driver(version, tpm.socket()).refuses(1, "only one counter in each boot", "reboot");
      tpm.reset();
    }
    rig.driver(version, tpm.socket()).certifies(1);
  }

  @BothVersions
  void tpmOfTheOtherVersionIsRefused(UsigBackend version) throws Exception {
    Emulator tpm = rig.blank(version == TPM2 ? TPM12 : TPM2);

    assertThat(failure(version, tpm, tpm.socket(), Passwords.NONE))
        .isInstanceOf(Refusal.class)
        .hasMessageContaining(version == TPM2 ? "is it a tpm12?" : "is it a tpm2?");
  }

  @Test
  void unownedTpm12IsNotTakenOver() throws Exception {
    Emulator tpm = rig.unowned();

    assertThat(failure(TPM12, tpm, tpm.socket(), RIGHT))
        .isInstanceOf(Refusal.class)
        .hasMessageContainingAll("has no owner", "tpm_takeownership");
    try (TpmChannel channel = tpm.connect()) {
      assertThat(new Tpm12(channel).hasOwner()).isFalse();
    }
  }

  @Test
  void ordinaryFileIsNotWrittenTo() throws Exception {
    Path file = Files.writeString(rig.newPath(), "precious");
    Path folder = rig.newPath();

    assertThatThrownBy(() -> TpmEnrolment.create(TPM2, folder, file, Passwords.NONE))
        .isInstanceOf(Refusal.class)
        .hasMessageContaining("is neither a TPM's device file nor a socket");
    assertThat(file).hasContent("precious");
    assertThat(folder).doesNotExist();
  }

  @Test
  void tpm2IsLeftAsItWasWhicheverCommandFails() throws Exception {
    Emulator tpm = rig.enrolled(TPM2);
    Relay relay = rig.relay(tpm);
    AtomicInteger untilFailure = new AtomicInteger(-1);
    relay.follow(command ->
        TpmChannel.code(command) != CC_FLUSH_CONTEXT && untilFailure.getAndDecrement() == 0
            ? Relay.failure(command, TPM_RC.FAILURE.toInt())
            : relay.pass(command));
    TpmEnrolment.create(TPM2, rig.newPath(), relay.socket(), Passwords.NONE);
    int commands = -1 - untilFailure.get();
    assertThat(commands).isGreaterThan(20);

    // The first command only asks for the version, which an error also tells.
    for (int step = 1; step < commands; step++) {
      untilFailure.set(step);
      assertThat(failure(TPM2, tpm, relay.socket(), Passwords.NONE))
          .isInstanceOf(IOException.class)
          .hasMessageContaining("error 0x101");
    }
    rig.driver(TPM2, tpm.socket()).certifies(1);
  }

  @Test
  void tpm12WhoseCounterCannotBeTriedIsLeftAsItWas() throws Exception {
    Emulator tpm = rig.enrolled(TPM12);
    Driver first = rig.driver(TPM12, tpm.socket());
    first.certifies(1);
    first.close();

    assertThat(failure(TPM12, tpm, tpm.socket(), Passwords.NONE))
        .isInstanceOf(Refusal.class)
        .hasMessageContaining("only one counter in each boot");
    rig.driver(TPM12, tpm.socket()).certifies(2);
  }

  @Test
  void tpm12WithRoomForOnlyOneMoreKeyStillCertifiesOne() throws Exception {
    Rig.Counter counter = rig.counter(TPM12);
    byte[] key = counter.access().key().toByteArray();
    Tpm12 tpm = new Tpm12(rig.keep(rig.enrolled(TPM12).connect()));
    // Each driver leaves its key loaded. They are all unloaded once there is no room for another.
    int room = 0;
    do {
      tpm.loadKey(key, Owner12.wellKnown());
    } while (tpm.handles(Tpm12.RT_KEY).size() == ++room);
    while (tpm.handles(Tpm12.RT_KEY).size() < room - 2) {
      tpm.loadKey(key, Owner12.wellKnown());
    }

    Bytes certificate = new Tpm12Enroller(tpm, Rig.PASSWORDS).certify(key);

    new Enrolment(counter.enrolment().pin(), counter.enrolment().sample(), certificate).check();
  }

  private void assertTriedOnce(UsigBackend version, Passwords passwords, String whose)
      throws Exception {
    Emulator tpm = guarded(version);
    Relay relay = rig.relay(tpm);
    AtomicInteger wrongPasswords = relay.countWrongPasswords();

    assertThat(failure(version, tpm, relay.socket(), passwords))
        .isInstanceOf(Refusal.class)
        .hasMessageContainingAll("the " + whose + " password", "--" + whose + "-password-file");
    assertThat(wrongPasswords).hasValue(1);
  }

  /** Returns what an enrolment throws, which must have left nothing in the TPM or on disk. */
  private Throwable failure(UsigBackend version, Emulator tpm, Path path, Passwords passwords)
      throws IOException {
    List<Integer> before = tpm.handles();
    Path folder = rig.newPath();
    Throwable thrown = catchThrowable(() -> TpmEnrolment.create(version, folder, path, passwords));
    assertThat(tpm.handles()).as("after %s", thrown).isEqualTo(before);
    assertThat(folder).doesNotExist();
    return thrown;
  }

  /** Returns a TPM that has the passwords {@link #RIGHT}. */
  private Emulator guarded(UsigBackend version) throws Exception {
    if (version == TPM12) {
      return rig.owned(secret(version, "owner-word"), secret(version, "hierarchy-word"));
    }
    Emulator tpm = rig.blank(version);
    tpm.changePassword(TPM_RH.OWNER, "", "owner-word");
    tpm.changePassword(TPM_RH.ENDORSEMENT, "", "hierarchy-word");
    return tpm;
  }

  private static Passwords passwords(String owner, String hierarchy) {
    return new Passwords(
        password(owner), password(hierarchy), password(hierarchy), password("key-word"));
  }

  private static byte[] secret(UsigBackend version, String password) {
    byte[] bytes = password.getBytes(UTF_8);
    return version == TPM2 ? bytes : new Struct().raw(bytes).sha1();
  }
}
