package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.cluster.UsigBackend.TPM12;
import static dev.tagma.internal.cluster.UsigBackend.TPM2;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.usig.Struct;
import dev.tagma.internal.usig.Tpm12Pin;
import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.usig.daemon.Refusal;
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
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tss.tpm.TPM_RC;
import tss.tpm.TPM_RH;

/** The driver loses a UI only where it must, and then says so. */
class TpmCertifierTest {
  private static final String REMEDY = "a new counter from 'tagma enrol'";
  private static final int CC_GET_SESSION_AUDIT_DIGEST = 0x14d;
  private static final int ORD_EXECUTE_TRANSPORT = 0xe7;
  private static final int TPM12_RETRY = 0x800;

  /** More than a swtpm of either version has room for, of sessions or of keys. */
  private static final int MANY = 25;

  @RegisterExtension
  final Rig rig = new Rig();

  private UsigBackend backend;
  private Emulator tpm;
  private Relay relay;
  private Driver driver;

  @BothVersions
  void certifiesInTurnAndSpendsNothingOnAnyOtherValue(UsigBackend version) throws Exception {
    start(version);
    driver.certifier.check(0);
    driver.certifies(1);
    driver.certifies(2);

    assertThatThrownBy(() -> driver.certifier.certify(2, Rig.subject("another")))
        .isInstanceOf(Refusal.class);
    newDriver().certifies(3);
  }

  @BothVersions
  void anAnswerThatIsCutShortIsAFailureThatPasses(UsigBackend version) throws Exception {
    start(version);
    Random random = new Random(1);
    int failures = 0;
    for (int round = 0; round < 12; round++) {
      AtomicInteger before = new AtomicInteger(round / 2);
      relay.follow(command -> {
        byte[] answer = relay.pass(command);
        int size = before.getAndDecrement() == 0
            ? Math.min(answer.length, TpmChannel.HEADER_BYTES + random.nextInt(8))
            : answer.length;
        return ByteBuffer.wrap(Arrays.copyOf(answer, size)).putInt(2, size).array();
      });
      try {
        newDriver().certifier.check(0);
      } catch (IOException | Refusal expected) {
        failures++;
      }
    }
    assertThat(failures).isPositive();
    relay.follow(relay::pass);
    newDriver().certifies(1);
  }

  @BothVersions
  void worksOnADeviceFile(UsigBackend version) throws Exception {
    Tools.require("socat", "socat");
    start(version);
    Path device = rig.newPath();
    Process socat = new ProcessBuilder(
            "socat", "UNIX-CONNECT:" + tpm.socket(), "PTY,rawer,link=" + device)
        .inheritIO()
        .start();
    rig.keep(() -> socat.destroyForcibly().onExit().join());
    Tools.await(socat, () -> Files.exists(device));

    Driver onDevice = rig.driver(version, device);
    onDevice.certifies(1);
    onDevice.certifies(2);
    assertThat(onDevice.certifier.isEmulated()).isFalse();

    socat.destroyForcibly().onExit().join();
    driver.certifies(3);
    assertThat(driver.certifier.isEmulated()).isTrue();
  }

  @Test
  void throttledTpm2IsWaitedFor() throws Exception {
    start(TPM2);
    Queue<TPM_RC> excuses = new ConcurrentLinkedQueue<>(
        List.of(TPM_RC.NV_RATE, TPM_RC.NV_RATE, TPM_RC.RETRY, TPM_RC.NV_UNAVAILABLE));
    relay.follow(command -> isIncrement(command) && !excuses.isEmpty()
        ? Relay.failure(command, excuses.remove().toInt())
        : relay.pass(command));

    driver.certifies(1);
    assertThat(excuses).isEmpty();
  }

  @Test
  void throttledTpm12IsWaitedForInEitherLayer() throws Exception {
    start(TPM12);
    driver.certifies(1);
    List<Integer> before = tpm.handles();
    AtomicInteger excuses = new AtomicInteger(4);
    relay.follow(command -> {
      if (!isIncrement(command) || excuses.get() == 0) {
        return relay.pass(command);
      }
      byte[] retry = Relay.failure(command, TPM12_RETRY);
      if (excuses.decrementAndGet() % 2 == 0) {
        return retry;
      }
      Struct wrapped = new Struct().u64(0).u32(0).sized32(retry);
      return TpmChannel.command(
          0x00c5, 0, wrapped.raw(new byte[Auth12.TRAILER_BYTES]).toArray());
    });

    driver.certifies(2);
    assertThat(excuses).hasValue(0);
    assertThat(tpm.handles()).isEqualTo(before);
  }

  @BothVersions
  void resetBetweenUisLosesNothing(UsigBackend version) throws Exception {
    start(version);
    Driver direct = rig.driver(version, tpm.socket());
    direct.certifies(1);

    tpm.reset();

    direct.saysNotNow(2);
    direct.certifies(2);
  }

  @BothVersions
  void resetLosesAUiOnlyBetweenItsIncrementAndItsSignature(UsigBackend version) throws Exception {
    start(version);
    driver.certifier.check(0);
    List<Integer> commands = new CopyOnWriteArrayList<>();
    relay.follow(command -> {
      commands.add(TpmChannel.code(command));
      return relay.pass(command);
    });
    driver.certifies(1);
    int increment = commands.indexOf(increment());
    int signature = commands.lastIndexOf(
        version == TPM2 ? CC_GET_SESSION_AUDIT_DIGEST : Tpm12Pin.ORD_RELEASE_TRANSPORT_SIGNED);
    assertThat(increment).isPositive().isLessThan(signature);

    for (int step = 0; step < commands.size(); step++) {
      relay.follow(relay::pass);
      tpm.restore(rig.counter(version).state());
      newDriver();
      driver.certifier.check(0);
      AtomicInteger untilReset = new AtomicInteger(step);
      relay.follow(command -> {
        if (untilReset.getAndDecrement() == 0) {
          tpm.reset();
        }
        return relay.pass(command);
      });

      Throwable trouble = catchThrowable(() -> driver.certifies(1));
      assertThat(untilReset).hasNegativeValue();
      if (step > increment && step <= signature) {
        assertThat(trouble).isInstanceOf(IOException.class);
        driver.refuses(1, "UI 1 is lost", REMEDY);
        newDriver().refuses(1, "UI 1 is lost", REMEDY);
        continue;
      }
      if (trouble != null) {
        assertThat(trouble).as("step %s", step).isInstanceOf(IOException.class);
        driver.certifies(1);
      }
      driver.certifies(2);
    }
  }

  @BothVersions
  void restoredEmulatorIsRefused(UsigBackend version) throws Exception {
    start(version);
    driver.certifies(1);
    Bytes copy = tpm.state();
    driver.certifies(2);

    tpm.restore(copy);

    newDriver().refuses(3, "has gone back from 2 to 1", REMEDY);
  }

  @BothVersions
  void clearedTpmIsRefused(UsigBackend version) throws Exception {
    start(version);
    driver.certifies(1);

    tpm.clear();
    tpm.reset();

    newDriver().refuses(2, "it was cleared or replaced", REMEDY);
  }

  @Test
  void tpm12WithAnotherStorageRootKeyIsRefused() throws Exception {
    Emulator other = rig.unowned();
    try (TpmChannel channel = other.connect()) {
      Owner12.take(new Tpm12(channel), Owner12.wellKnown(), Owner12.wellKnown());
    }

    rig.driver(TPM12, other.socket()).refuses(1, "it was cleared or replaced", REMEDY);
  }

  @Test
  void tpm2WithAnotherKeyAtTheSameHandleIsRefused() throws Exception {
    Emulator other = rig.blank(TPM2);
    Path folder = rig.newPath();
    TpmEnrolment.create(TPM2, folder, other.socket(), Rig.PASSWORDS);
    assertThat(TpmSettings.read(folder).access()).isEqualTo(rig.counter(TPM2).access());

    rig.driver(TPM2, other.socket()).refuses(1, "it was cleared or replaced", REMEDY);
  }

  @BothVersions
  void whatKilledDriversLeftInTheTpmIsNotInTheWay(UsigBackend version) throws Exception {
    start(version);
    int before = tpm.handles().size();
    AtomicInteger killed = new AtomicInteger();
    relay.follow(command -> {
      if (isIncrement(command)) {
        killed.incrementAndGet();
        throw new IOException("killed");
      }
      return relay.pass(command);
    });

    for (int i = 1; i <= MANY; i++) {
      driver.saysNotNow(1);
      assertThat(killed).as("drivers that got as far as the increment").hasValue(i);
    }
    assertThat(tpm.handles()).hasSizeGreaterThan(before);

    relay.follow(relay::pass);
    driver.certifies(1);
  }

  @BothVersions
  void wrongKeyPasswordIsNamedAndTriedOnce(UsigBackend version) throws Exception {
    TpmAccess right = rig.counter(version).access();
    assertTriedOnce(version, new TpmAccess(right.key(), wrong(), right.hierarchyAuth()), "key");
  }

  @BothVersions
  void wrongHierarchyPasswordIsNamedAndTriedOnce(UsigBackend version) throws Exception {
    TpmAccess right = rig.counter(version).access();
    assertTriedOnce(
        version,
        new TpmAccess(right.key(), right.keyAuth(), wrong()),
        version == TPM2 ? "endorsement" : "srk");
  }

  @Test
  void endorsementPasswordThatChangesUnderTheDriverCostsNoUi() throws Exception {
    start(TPM2);
    driver.certifies(1);

    tpm.changePassword(TPM_RH.ENDORSEMENT, "", "new");
    Throwable trouble = catchThrowable(() -> driver.certifies(2));
    tpm.changePassword(TPM_RH.ENDORSEMENT, "new", "");

    newDriver().certifies(2);
    assertThat(trouble).isInstanceOf(Refusal.class).hasMessageContaining("endorsement password");
  }

  @BothVersions
  void tpmOfTheOtherVersionIsRefused(UsigBackend version) throws Exception {
    Emulator other = rig.blank(version == TPM2 ? TPM12 : TPM2);

    rig.driver(version, other.socket()).refuses(1, "the TPM is not of version");
  }

  private void assertTriedOnce(UsigBackend version, TpmAccess access, String whose)
      throws Exception {
    start(version);
    AtomicInteger wrongPasswords = relay.countWrongPasswords();
    Driver mistaken = rig.driver(version, relay.socket(), access);

    mistaken.refuses(1, "rejects the " + whose + " password");
    mistaken.refuses(1, "rejects the " + whose + " password");

    assertThat(wrongPasswords).hasValue(1);
    driver.certifies(1);
  }

  private void start(UsigBackend version) throws Exception {
    backend = version;
    tpm = rig.enrolled(version);
    relay = rig.relay(tpm);
    newDriver();
  }

  /** Ends the last driver, and returns its successor. */
  private Driver newDriver() throws Exception {
    if (driver != null) {
      driver.close();
    }
    driver = rig.driver(backend, relay.socket());
    return driver;
  }

  private int increment() {
    return backend == TPM2 ? Tpm2Pin.CC_NV_INCREMENT : ORD_EXECUTE_TRANSPORT;
  }

  private boolean isIncrement(byte[] command) {
    return TpmChannel.code(command) == increment();
  }

  private static Bytes wrong() {
    return Bytes.of(new Struct().u8(1).sha1());
  }
}
