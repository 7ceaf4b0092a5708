package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.cluster.UsigBackend.TPM12;
import static dev.tagma.internal.cluster.UsigBackend.TPM2;
import static dev.tagma.internal.usig.tpm.TpmFixture.password;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.TpmStruct;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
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

/** Tests that an enrolment either adds one counter to a TPM, or fails and changes nothing. */
@Tag("long")
class TpmEnrolmentTest {
  private static final int CC_FLUSH_CONTEXT = 0x165;
  private static final TpmPasswords RIGHT_PASSWORDS = passwords("owner-word", "hierarchy-word");

  @RegisterExtension
  final TpmFixture fixture = new TpmFixture();

  @ForBothTpmVersions
  void emulatedTpmKeepsItsCountAcrossDriverRestarts(UsigBackend version) throws Exception {
    Path folder = fixture.newPath();
    Enrolment enrolment = TpmEnrolment.emulate(version, folder).enrolment();

    for (long value = 1; value <= 2; value++) {
      try (CheckedDriver driver = new CheckedDriver(folder, enrolment)) {
        driver.assertCertifies(value);
        assertThat(driver.certifier.isEmulated()).isTrue();
      }
    }
    assertThat(Enrolment.read(folder.resolve("enrolment.yaml"))).isEqualTo(enrolment);
  }

  @ForBothTpmVersions
  void passwordsAreUsedAndTheOwnerPasswordIsNotStored(UsigBackend version) throws Exception {
    Path folder = fixture.newPath();
    Enrolment enrolment = TpmEnrolment.create(
            version, folder, tpmWithPasswords(version).socket(), RIGHT_PASSWORDS)
        .enrolment();

    fixture.closeAfterTest(new CheckedDriver(folder, enrolment)).assertCertifies(1);
    assertThat(TpmSettings.read(folder).credentials().keySecret())
        .isEqualTo(secret(version, "key-word"));
    for (Path file : Folders.list(folder)) {
      assertThat(new String(Files.readAllBytes(file), UTF_8))
          .doesNotContain("owner-word", HexFormat.of().formatHex(secret(version, "owner-word")));
    }
  }

  @ForBothTpmVersions
  void wrongOwnerPasswordIsNamedAndTriedOnce(UsigBackend version) throws Exception {
    assertTriedOnce(version, passwords("wrong", "hierarchy-word"), "owner");
  }

  @ForBothTpmVersions
  void wrongHierarchyPasswordIsNamedAndTriedOnce(UsigBackend version) throws Exception {
    assertTriedOnce(
        version, passwords("owner-word", "wrong"), version == TPM2 ? "endorsement" : "srk");
  }

  @ForBothTpmVersions
  void missingPasswordsAreNamed(UsigBackend version) throws Exception {
    assertTriedOnce(version, TpmPasswords.NONE, version == TPM2 ? "owner" : "srk");
  }

  @Test
  void keyPasswordThatIsTooLongForTpm2IsRefused() throws Exception {
    StandaloneSwtpm tpm = fixture.blank(TPM2);
    TpmPasswords passwords = new TpmPasswords(
        Optional.empty(), Optional.empty(), Optional.empty(), password("x".repeat(33)));

    assertThat(failedEnrolment(TPM2, tpm, tpm.socket(), passwords))
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining("up to 32 bytes");
  }

  @ForBothTpmVersions
  void secondCounterNeedsNoPasswordsAndLeavesTheFirstAlone(UsigBackend version) throws Exception {
    // This TPM 1.2 has the well-known secret (20 zero bytes) for its owner and its storage root
    // key, so an enrolment needs no passwords.
    StandaloneSwtpm tpm = fixture.enrolled(version);
    List<Integer> before = tpm.handles();
    Path folder = fixture.newPath();

    Enrolment second =
        TpmEnrolment.create(version, folder, tpm.socket(), TpmPasswords.NONE).enrolment();

    assertThat(tpm.handles())
        .containsAll(before)
        .hasSize(before.size() + (version == TPM2 ? 2 : 1));
    try (CheckedDriver driver = new CheckedDriver(folder, second)) {
      driver.assertCertifies(1);
    }
    if (version == TPM12) {
      fixture
          .driver(version, tpm.socket())
          .assertRefuses(1, "only one counter in each boot", "reboot");
      tpm.reset();
    }
    fixture.driver(version, tpm.socket()).assertCertifies(1);
  }

  @ForBothTpmVersions
  void tpmOfTheOtherVersionIsRefused(UsigBackend version) throws Exception {
    StandaloneSwtpm tpm = fixture.blank(version == TPM2 ? TPM12 : TPM2);

    assertThat(failedEnrolment(version, tpm, tpm.socket(), TpmPasswords.NONE))
        .isInstanceOf(CounterRefusedException.class)
        .hasMessageContaining(version == TPM2 ? "is it a tpm12?" : "is it a tpm2?");
  }

  @Test
  void unownedTpm12IsNotTakenOver() throws Exception {
    StandaloneSwtpm tpm = fixture.unowned();

    assertThat(failedEnrolment(TPM12, tpm, tpm.socket(), RIGHT_PASSWORDS))
        .isInstanceOf(CounterRefusedException.class)
        .hasMessageContainingAll("has no owner", "tpm_takeownership");
    try (TpmChannel channel = tpm.connect()) {
      assertThat(new Tpm12Connection(channel).hasOwner()).isFalse();
    }
  }

  @Test
  void ordinaryFileIsNotWrittenTo() throws Exception {
    Path file = Files.writeString(fixture.newPath(), "precious");
    Path folder = fixture.newPath();

    assertThatThrownBy(() -> TpmEnrolment.create(TPM2, folder, file, TpmPasswords.NONE))
        .isInstanceOf(CounterRefusedException.class)
        .hasMessageContaining("is neither a TPM's device file nor a socket");
    assertThat(file).hasContent("precious");
    assertThat(folder).doesNotExist();
  }

  @Test
  void tpm2IsLeftAsItWasWhicheverCommandFails() throws Exception {
    StandaloneSwtpm tpm = fixture.enrolled(TPM2);
    TpmProxy proxy = fixture.proxy(tpm);
    AtomicInteger untilFailure = new AtomicInteger(-1);
    proxy.setRule(command ->
        TpmChannel.code(command) != CC_FLUSH_CONTEXT && untilFailure.getAndDecrement() == 0
            ? TpmProxy.errorResponse(command, TPM_RC.FAILURE.toInt())
            : proxy.forward(command));
    TpmEnrolment.create(TPM2, fixture.newPath(), proxy.socket(), TpmPasswords.NONE);
    int commands = -1 - untilFailure.get();
    assertThat(commands).isGreaterThan(20);

    // Start at 1: the first command only detects the TPM's version, and an error response shows the
    // version just as well.
    for (int step = 1; step < commands; step++) {
      untilFailure.set(step);
      assertThat(failedEnrolment(TPM2, tpm, proxy.socket(), TpmPasswords.NONE))
          .isInstanceOf(IOException.class)
          .hasMessageContaining("error 0x101");
    }
    fixture.driver(TPM2, tpm.socket()).assertCertifies(1);
  }

  /** A link to a missing file appears in the new folder, so that the folder cannot be synced. */
  @ForBothTpmVersions
  void tpmIsLeftAsItWasIfTheFolderCannotBeSynced(UsigBackend version) throws Exception {
    StandaloneSwtpm tpm = fixture.enrolled(version);
    List<Integer> before = tpm.handles();
    Path folder = fixture.newPath();
    Path link = folder.resolve("link");
    TpmProxy proxy = fixture.proxy(tpm);
    proxy.setRule(command -> {
      if (Files.isDirectory(folder) && !Files.isSymbolicLink(link)) {
        Files.createSymbolicLink(link, folder.resolve("missing"));
      }
      return proxy.forward(command);
    });

    assertThatThrownBy(
            () -> TpmEnrolment.create(version, folder, proxy.socket(), TpmPasswords.NONE))
        .isInstanceOf(NoSuchFileException.class)
        .hasMessage(link.toString());

    assertThat(tpm.handles()).isEqualTo(before);
    assertThat(folder).doesNotExist();
  }

  @Test
  void tpm12IsLeftAsItWasIfTheNewCounterCannotBeIncremented() throws Exception {
    StandaloneSwtpm tpm = fixture.enrolled(TPM12);
    CheckedDriver first = fixture.driver(TPM12, tpm.socket());
    first.assertCertifies(1);
    first.close();

    assertThat(failedEnrolment(TPM12, tpm, tpm.socket(), TpmPasswords.NONE))
        .isInstanceOf(CounterRefusedException.class)
        .hasMessageContaining("only one counter in each boot");
    fixture.driver(TPM12, tpm.socket()).assertCertifies(2);
  }

  @Test
  void tpm12WithRoomForOnlyOneMoreKeyStillMakesAKeyCertificate() throws Exception {
    TpmFixture.EnrolledTpmCounter counter = fixture.counter(TPM12);
    byte[] key = counter.credentials().key().toByteArray();
    Tpm12Connection tpm =
        new Tpm12Connection(fixture.closeAfterTest(fixture.enrolled(TPM12).connect()));
    // Each driver leaves its key loaded, until a full TPM makes the next load unload all keys. Load
    // keys until that happens, to learn the TPM's capacity, and then leave room for exactly one
    // key.
    int room = 0;
    do {
      tpm.loadKey(key, Tpm12Owner.wellKnownSecret());
    } while (tpm.handles(Tpm12Connection.RT_KEY).size() == ++room);
    while (tpm.handles(Tpm12Connection.RT_KEY).size() < room - 2) {
      tpm.loadKey(key, Tpm12Owner.wellKnownSecret());
    }

    Bytes keyCertificate = new Tpm12Enroller(tpm, TpmFixture.PASSWORDS).attestKey(key);

    new Enrolment(counter.enrolment().pin(), counter.enrolment().sample(), keyCertificate).check();
  }

  private void assertTriedOnce(UsigBackend version, TpmPasswords passwords, String passwordName)
      throws Exception {
    StandaloneSwtpm tpm = tpmWithPasswords(version);
    TpmProxy proxy = fixture.proxy(tpm);
    AtomicInteger wrongPasswords = proxy.countWrongPasswords();

    assertThat(failedEnrolment(version, tpm, proxy.socket(), passwords))
        .isInstanceOf(CounterRefusedException.class)
        .hasMessageContainingAll(
            "the " + passwordName + " password", "--" + passwordName + "-password-file");
    assertThat(wrongPasswords).hasValue(1);
  }

  /**
   * Runs an enrolment that must fail, asserts that it left nothing in the TPM or on disk, and
   * returns what it threw.
   */
  private Throwable failedEnrolment(
      UsigBackend version, StandaloneSwtpm tpm, Path path, TpmPasswords passwords)
      throws IOException {
    List<Integer> before = tpm.handles();
    Path folder = fixture.newPath();
    Throwable thrown = catchThrowable(() -> TpmEnrolment.create(version, folder, path, passwords));
    assertThat(tpm.handles()).as("after %s", thrown).isEqualTo(before);
    assertThat(folder).doesNotExist();
    return thrown;
  }

  /** Returns a TPM that is protected by {@link #RIGHT_PASSWORDS}. */
  private StandaloneSwtpm tpmWithPasswords(UsigBackend version) throws Exception {
    if (version == TPM12) {
      return fixture.owned(secret(version, "owner-word"), secret(version, "hierarchy-word"));
    }
    StandaloneSwtpm tpm = fixture.blank(version);
    tpm.changePassword(TPM_RH.OWNER, "", "owner-word");
    tpm.changePassword(TPM_RH.ENDORSEMENT, "", "hierarchy-word");
    return tpm;
  }

  private static TpmPasswords passwords(String owner, String hierarchy) {
    return new TpmPasswords(
        password(owner), password(hierarchy), password(hierarchy), password("key-word"));
  }

  private static byte[] secret(UsigBackend version, String password) {
    byte[] bytes = password.getBytes(UTF_8);
    return version == TPM2 ? bytes : new TpmStruct().raw(bytes).sha1();
  }
}
