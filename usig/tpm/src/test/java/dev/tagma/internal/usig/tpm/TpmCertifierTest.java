package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.cluster.UsigBackend.TPM12;
import static dev.tagma.internal.cluster.UsigBackend.TPM2;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.usig.Tpm12Pin;
import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.usig.TpmStruct;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tss.tpm.TPM_RC;
import tss.tpm.TPM_RH;

/**
 * Tests that the TPM driver survives failures of its TPM. It may lose a USIG certificate only
 * between the increment and the signature, and must then report the loss.
 */
class TpmCertifierTest {
  private static final String REMEDY = "a new counter from 'tagma enrol'";
  private static final int CC_GET_SESSION_AUDIT_DIGEST = 0x14d;
  private static final int ORD_EXECUTE_TRANSPORT = 0xe7;
  private static final int TPM12_RETRY = 0x800;

  /** More sessions, and more keys, than an swtpm of either TPM version has room for. */
  private static final int MORE_THAN_CAPACITY = 25;

  @RegisterExtension
  final TpmFixture fixture = new TpmFixture();

  private UsigBackend backend;
  private StandaloneSwtpm tpm;
  private TpmProxy proxy;
  private CheckedDriver driver;

  @ForBothTpmVersions
  void certifiesValuesInOrderAndDoesNotIncrementForAnyOtherValue(UsigBackend version)
      throws Exception {
    start(version);
    driver.certifier.checkCanContinueAfter(0);
    driver.assertCertifies(1);
    driver.assertCertifies(2);

    assertThatThrownBy(() -> driver.certifier.certify(2, TpmFixture.subject("another")))
        .isInstanceOf(CounterRefusedException.class);
    newDriver().assertCertifies(3);
  }

  @ForBothTpmVersions
  void truncatedResponseDoesNoLastingHarm(UsigBackend version) throws Exception {
    start(version);
    Random random = new Random(1);
    int failures = 0;
    for (int round = 0; round < 12; round++) {
      AtomicInteger untilTruncation = new AtomicInteger(round / 2);
      proxy.setRule(command -> {
        byte[] answer = proxy.forward(command);
        int size = untilTruncation.getAndDecrement() == 0
            ? Math.min(answer.length, TpmChannel.HEADER_BYTES + random.nextInt(8))
            : answer.length;
        return ByteBuffer.wrap(Arrays.copyOf(answer, size)).putInt(2, size).array();
      });
      try {
        newDriver().certifier.checkCanContinueAfter(0);
      } catch (IOException | CounterRefusedException expected) {
        failures++;
      }
    }
    assertThat(failures).isPositive();
    proxy.setRule(proxy::forward);
    newDriver().assertCertifies(1);
  }

  @ForBothTpmVersions
  void worksOnADeviceFile(UsigBackend version) throws Exception {
    ExternalPrograms.require("socat", "socat");
    start(version);
    Path device = fixture.newPath();
    Process socat = new ProcessBuilder(
            "socat", "UNIX-CONNECT:" + tpm.socket(), "PTY,rawer,link=" + device)
        .inheritIO()
        .start();
    fixture.closeAfterTest(() -> socat.destroyForcibly().onExit().join());
    ExternalPrograms.await(socat, () -> Files.exists(device));

    CheckedDriver onDevice = fixture.driver(version, device);
    onDevice.assertCertifies(1);
    onDevice.assertCertifies(2);
    assertThat(onDevice.certifier.isEmulated()).isFalse();

    socat.destroyForcibly().onExit().join();
    driver.assertCertifies(3);
    assertThat(driver.certifier.isEmulated()).isTrue();
  }

  @Test
  void throttledTpm2IsWaitedFor() throws Exception {
    start(TPM2);
    Queue<TPM_RC> busyResponses = new ConcurrentLinkedQueue<>(
        List.of(TPM_RC.NV_RATE, TPM_RC.NV_RATE, TPM_RC.RETRY, TPM_RC.NV_UNAVAILABLE));
    proxy.setRule(command -> isIncrement(command) && !busyResponses.isEmpty()
        ? TpmProxy.errorResponse(command, busyResponses.remove().toInt())
        : proxy.forward(command));

    driver.assertCertifies(1);
    assertThat(busyResponses).isEmpty();
  }

  @Test
  void throttledTpm12IsWaitedForInsideAndOutsideTheTransportSession() throws Exception {
    start(TPM12);
    driver.assertCertifies(1);
    List<Integer> before = tpm.handles();
    AtomicInteger busyResponses = new AtomicInteger(4);
    proxy.setRule(command -> {
      if (!isIncrement(command) || busyResponses.get() == 0) {
        return proxy.forward(command);
      }
      byte[] retry = TpmProxy.errorResponse(command, TPM12_RETRY);
      if (busyResponses.decrementAndGet() % 2 == 0) {
        return retry;
      }
      TpmStruct wrapped = new TpmStruct().u64(0).u32(0).sized32(retry);
      return TpmChannel.command(
          0x00c5, 0, wrapped.raw(new byte[Tpm12AuthSession.TRAILER_BYTES]).toArray());
    });

    driver.assertCertifies(2);
    assertThat(busyResponses).hasValue(0);
    assertThat(tpm.handles()).isEqualTo(before);
  }

  @ForBothTpmVersions
  void resetBetweenCertificatesLosesNothing(UsigBackend version) throws Exception {
    start(version);
    CheckedDriver direct = fixture.driver(version, tpm.socket());
    direct.assertCertifies(1);

    tpm.reset();

    direct.assertFailsTemporarily(2);
    direct.assertCertifies(2);
  }

  @ForBothTpmVersions
  @Tag("long")
  void resetLosesACertificateOnlyBetweenItsIncrementAndItsSignature(UsigBackend version)
      throws Exception {
    start(version);
    driver.certifier.checkCanContinueAfter(0);
    List<Integer> commands = new CopyOnWriteArrayList<>();
    proxy.setRule(command -> {
      commands.add(TpmChannel.code(command));
      return proxy.forward(command);
    });
    driver.assertCertifies(1);
    int increment = commands.indexOf(incrementCommandCode());
    int signature = commands.lastIndexOf(
        version == TPM2 ? CC_GET_SESSION_AUDIT_DIGEST : Tpm12Pin.ORD_RELEASE_TRANSPORT_SIGNED);
    assertThat(increment).isPositive().isLessThan(signature);

    for (int step = 0; step < commands.size(); step++) {
      proxy.setRule(proxy::forward);
      tpm.restore(fixture.counter(version).state());
      newDriver();
      driver.certifier.checkCanContinueAfter(0);
      AtomicInteger untilReset = new AtomicInteger(step);
      proxy.setRule(command -> {
        if (untilReset.getAndDecrement() == 0) {
          tpm.reset();
        }
        return proxy.forward(command);
      });

      Throwable thrown = catchThrowable(() -> driver.assertCertifies(1));
      assertThat(untilReset).hasNegativeValue();
      if (step > increment && step <= signature) {
        assertThat(thrown).isInstanceOf(IOException.class);
        driver.assertRefuses(1, "USIG certificate 1 is lost", REMEDY);
        newDriver().assertRefuses(1, "USIG certificate 1 is lost", REMEDY);
        continue;
      }
      if (thrown != null) {
        assertThat(thrown).as("step %s", step).isInstanceOf(IOException.class);
        driver.assertCertifies(1);
      }
      driver.assertCertifies(2);
    }
  }

  @ForBothTpmVersions
  void restoredEmulatorIsRefused(UsigBackend version) throws Exception {
    start(version);
    driver.assertCertifies(1);
    Bytes copy = tpm.state();
    driver.assertCertifies(2);

    tpm.restore(copy);

    newDriver().assertRefuses(3, "has gone back from 2 to 1", REMEDY);
  }

  @ForBothTpmVersions
  void clearedTpmIsRefused(UsigBackend version) throws Exception {
    start(version);
    driver.assertCertifies(1);

    tpm.clear();
    tpm.reset();

    newDriver().assertRefuses(2, "it was cleared or replaced", REMEDY);
  }

  @Test
  void tpm12WithAnotherStorageRootKeyIsRefused() throws Exception {
    StandaloneSwtpm other = fixture.unowned();
    try (TpmChannel channel = other.connect()) {
      Tpm12Owner.takeOwnership(
          new Tpm12Connection(channel), Tpm12Owner.wellKnownSecret(), Tpm12Owner.wellKnownSecret());
    }

    fixture.driver(TPM12, other.socket()).assertRefuses(1, "it was cleared or replaced", REMEDY);
  }

  @Test
  void tpm2WithAnotherKeyAtTheSameHandleIsRefused() throws Exception {
    StandaloneSwtpm other = fixture.blank(TPM2);
    Path folder = fixture.newPath();
    TpmEnrolment.create(TPM2, folder, other.socket(), TpmFixture.PASSWORDS);
    assertThat(TpmSettings.read(folder).credentials())
        .isEqualTo(fixture.counter(TPM2).credentials());

    fixture.driver(TPM2, other.socket()).assertRefuses(1, "it was cleared or replaced", REMEDY);
  }

  @ForBothTpmVersions
  void sessionsAndKeysLeftByKilledDriversDoNotBlockANewDriver(UsigBackend version)
      throws Exception {
    start(version);
    int before = tpm.handles().size();
    AtomicInteger killed = new AtomicInteger();
    proxy.setRule(command -> {
      if (isIncrement(command)) {
        killed.incrementAndGet();
        throw new IOException("killed");
      }
      return proxy.forward(command);
    });

    for (int i = 1; i <= MORE_THAN_CAPACITY; i++) {
      driver.assertFailsTemporarily(1);
      assertThat(killed).as("drivers that got as far as the increment").hasValue(i);
    }
    assertThat(tpm.handles()).hasSizeGreaterThan(before);

    proxy.setRule(proxy::forward);
    driver.assertCertifies(1);
  }

  @ForBothTpmVersions
  void wrongKeyPasswordIsNamedAndTriedOnce(UsigBackend version) throws Exception {
    TpmCredentials right = fixture.counter(version).credentials();
    assertTriedOnce(
        version, new TpmCredentials(right.key(), wrongSecret(), right.hierarchyAuth()), "key");
  }

  @ForBothTpmVersions
  void wrongHierarchyPasswordIsNamedAndTriedOnce(UsigBackend version) throws Exception {
    TpmCredentials right = fixture.counter(version).credentials();
    assertTriedOnce(
        version,
        new TpmCredentials(right.key(), right.keyAuth(), wrongSecret()),
        version == TPM2 ? "endorsement" : "srk");
  }

  @Test
  void changingTheEndorsementPasswordWhileTheDriverRunsLosesNoCertificate() throws Exception {
    start(TPM2);
    driver.assertCertifies(1);

    tpm.changePassword(TPM_RH.ENDORSEMENT, "", "new");
    Throwable thrown = catchThrowable(() -> driver.assertCertifies(2));
    tpm.changePassword(TPM_RH.ENDORSEMENT, "new", "");

    newDriver().assertCertifies(2);
    assertThat(thrown)
        .isInstanceOf(CounterRefusedException.class)
        .hasMessageContaining("endorsement password");
  }

  @ForBothTpmVersions
  void tpmOfTheOtherVersionIsRefused(UsigBackend version) throws Exception {
    StandaloneSwtpm other = fixture.blank(version == TPM2 ? TPM12 : TPM2);

    fixture.driver(version, other.socket()).assertRefuses(1, "the TPM is not of version");
  }

  private void assertTriedOnce(UsigBackend version, TpmCredentials credentials, String passwordName)
      throws Exception {
    start(version);
    AtomicInteger wrongPasswords = proxy.countWrongPasswords();
    CheckedDriver mistaken = fixture.driver(version, proxy.socket(), credentials);

    mistaken.assertRefuses(1, "rejects the " + passwordName + " password");
    mistaken.assertRefuses(1, "rejects the " + passwordName + " password");

    assertThat(wrongPasswords).hasValue(1);
    driver.assertCertifies(1);
  }

  private void start(UsigBackend version) throws Exception {
    backend = version;
    tpm = fixture.enrolled(version);
    proxy = fixture.proxy(tpm);
    newDriver();
  }

  /** Closes the current driver, if there is one, and returns a new driver for the same counter. */
  private CheckedDriver newDriver() throws Exception {
    if (driver != null) {
      driver.close();
    }
    driver = fixture.driver(backend, proxy.socket());
    return driver;
  }

  private int incrementCommandCode() {
    return backend == TPM2 ? Tpm2Pin.CC_NV_INCREMENT : ORD_EXECUTE_TRANSPORT;
  }

  private boolean isIncrement(byte[] command) {
    return TpmChannel.code(command) == incrementCommandCode();
  }

  private static Bytes wrongSecret() {
    return Bytes.of(new TpmStruct().u8(1).sha1());
  }
}
