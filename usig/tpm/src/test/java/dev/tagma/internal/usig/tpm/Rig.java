package dev.tagma.internal.usig.tpm;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.Struct;
import dev.tagma.internal.usig.Tpm12Pin;
import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.usig.Verifier;
import dev.tagma.internal.util.Folders;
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
 * Gives a test TPMs of its own, and ends all that it started. A TPM 1.2 is slow to make a key, so
 * each kind of TPM is made once, and a test gets a copy of its state.
 */
final class Rig implements BeforeEachCallback, AfterEachCallback {
  /** Those of each {@link #enrolled} TPM. */
  static final Passwords PASSWORDS =
      new Passwords(Optional.empty(), Optional.empty(), Optional.empty(), password("key"));

  private static final Map<String, Object> MADE = new HashMap<>();

  /** A counter that has given out nothing, and the state of its TPM. */
  record Counter(Bytes state, Enrolment enrolment, TpmAccess access) {}

  private final Deque<AutoCloseable> started = new ArrayDeque<>();
  private Path folder;
  private int paths;

  static Optional<Bytes> password(String text) {
    return Optional.of(Bytes.utf8(text));
  }

  static byte[] subject(String message) {
    return new Struct().raw(Bytes.utf8(message).toByteArray()).sha256();
  }

  static Verifier verifier(Enrolment enrolment) {
    Bytes pin = enrolment.pin().key();
    return enrolment.pin().backend() == UsigBackend.TPM2 ? Tpm2Pin.parse(pin) : Tpm12Pin.parse(pin);
  }

  @Override
  public void beforeEach(ExtensionContext context) throws IOException {
    Tools.require("swtpm", "swtpm");
    Tools.require("swtpm_setup", "swtpm-tools");
    folder = Files.createTempDirectory("tpm");
    keep(() -> Folders.delete(folder));
  }

  @Override
  public void afterEach(ExtensionContext context) throws Exception {
    while (!started.isEmpty()) {
      started.pop().close();
    }
  }

  /** Has something closed after the test. */
  <T extends AutoCloseable> T keep(T resource) {
    started.push(resource);
    return resource;
  }

  /** Returns a path at which there is nothing yet. */
  Path newPath() {
    return folder.resolve(Integer.toString(paths++));
  }

  /** Returns a TPM 1.2 as it leaves the factory. */
  Emulator unowned() throws Exception {
    return start(UsigBackend.TPM12, once("unowned", Bytes.class, () -> {
      Path made = Files.createDirectory(newPath());
      Swtpm.setUp(made);
      return Bytes.of(Files.readAllBytes(Emulator.stateFile(UsigBackend.TPM12, made)));
    }));
  }

  /** Returns a TPM 1.2 with the secrets of its owner and its storage root key. */
  Emulator owned(byte[] owner, byte[] srk) throws Exception {
    String kind = "owned " + Bytes.of(new Struct().raw(owner).raw(srk).sha1());
    return start(UsigBackend.TPM12, once(kind, Bytes.class, () -> {
      try (Emulator tpm = unowned();
          TpmChannel channel = tpm.connect()) {
        Owner12.take(new Tpm12(channel), owner, srk);
        return tpm.state();
      }
    }));
  }

  /** Returns a TPM that has no passwords and no counter. */
  Emulator blank(UsigBackend backend) throws Exception {
    return backend == UsigBackend.TPM2
        ? start(backend, Bytes.EMPTY)
        : owned(Owner12.wellKnown(), Owner12.wellKnown());
  }

  /** Returns a TPM that holds {@link #counter}, and has just been put on. */
  Emulator enrolled(UsigBackend backend) throws Exception {
    return start(backend, counter(backend).state());
  }

  Counter counter(UsigBackend backend) throws Exception {
    return once("counter " + backend, Counter.class, () -> {
      try (Emulator tpm = blank(backend)) {
        Path made = newPath();
        Enrolment enrolment =
            TpmEnrolment.create(backend, made, tpm.socket(), PASSWORDS).enrolment();
        return new Counter(tpm.state(), enrolment, TpmSettings.read(made).access());
      }
    });
  }

  /** Returns a driver of {@link #counter}, in the TPM at a path. */
  Driver driver(UsigBackend backend, Path tpm) throws Exception {
    return driver(backend, tpm, counter(backend).access());
  }

  Driver driver(UsigBackend backend, Path tpm, TpmAccess access) throws Exception {
    Enrolment enrolment = counter(backend).enrolment();
    Path made = Files.createDirectory(newPath());
    Files.writeString(
        made.resolve(TpmSettings.FILE),
        new TpmSettings(Optional.of(tpm), enrolment.pin(), access).text());
    return keep(new Driver(made, enrolment));
  }

  Relay relay(Emulator tpm) throws IOException {
    return keep(new Relay(newPath(), tpm));
  }

  private Emulator start(UsigBackend backend, Bytes state) throws IOException {
    return keep(new Emulator(backend, Files.createDirectory(newPath()), state));
  }

  private static synchronized <T> T once(String kind, Class<T> type, Callable<T> maker)
      throws Exception {
    if (!MADE.containsKey(kind)) {
      MADE.put(kind, maker.call());
    }
    return type.cast(MADE.get(kind));
  }
}
