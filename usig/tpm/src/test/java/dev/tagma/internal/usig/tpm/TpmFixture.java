package dev.tagma.internal.usig.tpm;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.usig.CounterVerifier;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.Tpm12Pin;
import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.usig.TpmStruct;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * A JUnit extension that gives a test its own emulated TPMs, and afterwards stops everything that
 * the test started. A TPM 1.2 is slow to generate a key, so each kind of TPM state is made once,
 * and each test gets a copy.
 */
final class TpmFixture implements BeforeEachCallback, AfterEachCallback {
  /** The passwords with which the counter of every {@link #enrolled} TPM was enrolled. */
  static final TpmPasswords PASSWORDS =
      new TpmPasswords(Optional.empty(), Optional.empty(), Optional.empty(), password("key"));

  /** The TPM states and enrolled counters that were already made, by kind. All tests share them. */
  private static final Map<String, Object> CACHE = new HashMap<>();

  /** A newly enrolled counter at value 0, with the persistent state of its TPM. */
  record EnrolledTpmCounter(Bytes state, Enrolment enrolment, TpmCredentials credentials) {}

  private final Deque<AutoCloseable> started = new ArrayDeque<>();
  private Path folder;
  private int paths;

  static Optional<Bytes> password(String text) {
    return Optional.of(Bytes.utf8(text));
  }

  static byte[] subject(String message) {
    return new TpmStruct().raw(Bytes.utf8(message).toByteArray()).sha256();
  }

  static CounterVerifier verifier(Enrolment enrolment) {
    Bytes pin = enrolment.pin().key();
    return enrolment.pin().backend() == UsigBackend.TPM2 ? Tpm2Pin.parse(pin) : Tpm12Pin.parse(pin);
  }

  @Override
  public void beforeEach(ExtensionContext context) throws IOException {
    ExternalPrograms.require("swtpm", "swtpm");
    ExternalPrograms.require("swtpm_setup", "swtpm-tools");
    folder = Files.createTempDirectory("tpm");
    closeAfterTest(() -> Folders.delete(folder));
  }

  @Override
  public void afterEach(ExtensionContext context) throws Exception {
    while (!started.isEmpty()) {
      started.pop().close();
    }
  }

  /** Registers a resource to be closed after the test, and returns it. */
  <T extends AutoCloseable> T closeAfterTest(T resource) {
    started.push(resource);
    return resource;
  }

  /** Returns an unused path in the test's temporary folder. */
  Path newPath() {
    return folder.resolve(Integer.toString(paths++));
  }

  /** Returns a TPM 1.2 that has no owner, as it leaves the factory. */
  StandaloneSwtpm unowned() throws Exception {
    return start(UsigBackend.TPM12, cached("unowned", Bytes.class, () -> {
      Path made = Files.createDirectory(newPath());
      Swtpm.setUp(made);
      return Bytes.of(Files.readAllBytes(StandaloneSwtpm.stateFile(UsigBackend.TPM12, made)));
    }));
  }

  /** Returns a TPM 1.2 whose owner and storage root key have the given secrets. */
  StandaloneSwtpm owned(byte[] owner, byte[] srk) throws Exception {
    String kind = "owned " + Bytes.of(new TpmStruct().raw(owner).raw(srk).sha1());
    return start(UsigBackend.TPM12, cached(kind, Bytes.class, () -> {
      try (StandaloneSwtpm tpm = unowned();
          TpmChannel channel = tpm.connect()) {
        Tpm12Owner.takeOwnership(new Tpm12Connection(channel), owner, srk);
        return tpm.state();
      }
    }));
  }

  /** Returns a TPM that has no passwords and no counter. */
  StandaloneSwtpm blank(UsigBackend backend) throws Exception {
    return backend == UsigBackend.TPM2
        ? start(backend, Bytes.EMPTY)
        : owned(Tpm12Owner.wellKnownSecret(), Tpm12Owner.wellKnownSecret());
  }

  /** Returns a freshly booted TPM that holds the {@link #counter} for this back end. */
  StandaloneSwtpm enrolled(UsigBackend backend) throws Exception {
    return start(backend, counter(backend).state());
  }

  /**
   * Returns the enrolled counter that all tests share for a back end, and enrols it on first use.
   */
  EnrolledTpmCounter counter(UsigBackend backend) throws Exception {
    return cached("counter " + backend, EnrolledTpmCounter.class, () -> {
      try (StandaloneSwtpm tpm = blank(backend)) {
        Path made = newPath();
        Enrolment enrolment =
            TpmEnrolment.create(backend, made, tpm.socket(), PASSWORDS).enrolment();
        return new EnrolledTpmCounter(
            tpm.state(), enrolment, TpmSettings.read(made).credentials());
      }
    });
  }

  /**
   * Returns a driver for the shared {@link #counter}, which uses the TPM at the given socket or
   * device file.
   */
  CheckedDriver driver(UsigBackend backend, Path tpm) throws Exception {
    return driver(backend, tpm, counter(backend).credentials());
  }

  CheckedDriver driver(UsigBackend backend, Path tpm, TpmCredentials credentials) throws Exception {
    Enrolment enrolment = counter(backend).enrolment();
    Path made = Files.createDirectory(newPath());
    Files.writeString(
        made.resolve(TpmSettings.FILE),
        new TpmSettings(Optional.of(tpm), enrolment.pin(), credentials).text());
    return closeAfterTest(new CheckedDriver(made, enrolment));
  }

  TpmProxy proxy(StandaloneSwtpm tpm) throws IOException {
    return closeAfterTest(new TpmProxy(newPath(), tpm));
  }

  private StandaloneSwtpm start(UsigBackend backend, Bytes state) throws IOException {
    return closeAfterTest(new StandaloneSwtpm(backend, Files.createDirectory(newPath()), state));
  }

  private static synchronized <T> T cached(String kind, Class<T> type, Callable<T> maker)
      throws Exception {
    if (!CACHE.containsKey(kind)) {
      CACHE.put(kind, maker.call());
    }
    return type.cast(CACHE.get(kind));
  }
}
