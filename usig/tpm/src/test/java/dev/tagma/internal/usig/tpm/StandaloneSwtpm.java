package dev.tagma.internal.usig.tpm;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import tss.tpm.TPM_HANDLE;
import tss.tpm.TPM_RH;

/**
 * An swtpm process that outlives its connections, as a physical TPM does. It serves one connection
 * at a time.
 */
final class StandaloneSwtpm implements AutoCloseable {
  private static final int RT_COUNTER = 6;

  private final UsigBackend backend;
  private final Path folder;
  private volatile Process process;

  /**
   * Starts an emulator from a state that {@link #state} returned, or as a new TPM if {@code state}
   * is empty.
   */
  StandaloneSwtpm(UsigBackend backend, Path folder, Bytes state) throws IOException {
    this.backend = backend;
    this.folder = folder;
    start(state);
  }

  static Path stateFile(UsigBackend backend, Path folder) {
    return folder.resolve(backend == UsigBackend.TPM2 ? "tpm2-00.permall" : "tpm-00.permall");
  }

  Path socket() {
    return folder.resolve("socket");
  }

  TpmChannel connect() throws IOException {
    return TpmChannel.open(socket());
  }

  /** Returns the TPM's persistent state, which is everything that survives a power cut. */
  Bytes state() throws IOException {
    return Bytes.of(Files.readAllBytes(stateFile(backend, folder)));
  }

  /** Simulates a power cut: kills the emulator, and starts it again with its persistent state. */
  void reset() throws IOException {
    restore(Bytes.EMPTY);
  }

  void restore(Bytes state) throws IOException {
    close();
    start(state);
  }

  /** Changes the password of one hierarchy of a TPM 2.0. */
  void changePassword(TPM_RH hierarchy, String from, String to) throws IOException {
    try (TpmChannel channel = connect()) {
      TPM_HANDLE handle = Tpm2Connection.handle(hierarchy.toInt(), from.getBytes(UTF_8));
      new Tpm2Connection(channel).run(tss -> tss.HierarchyChangeAuth(handle, to.getBytes(UTF_8)));
    }
  }

  /** Clears the TPM, which must have no passwords. */
  void clear() throws IOException {
    try (TpmChannel channel = connect()) {
      if (backend == UsigBackend.TPM2) {
        new Tpm2Connection(channel)
            .run(tss -> tss.Clear(HostileTpm2Host.hierarchy(TPM_RH.LOCKOUT)));
      } else {
        Tpm12Owner.clear(new Tpm12Connection(channel));
      }
    }
  }

  /** Returns the handles of all keys, counters and sessions in the TPM. */
  List<Integer> handles() throws IOException {
    List<Integer> all = new ArrayList<>();
    try (TpmChannel channel = connect()) {
      if (backend == UsigBackend.TPM2) {
        Tpm2Connection tpm = new Tpm2Connection(channel);
        for (int first : List.of(0x01000000, 0x02000000, 0x80000000, 0x81000000)) {
          all.addAll(tpm.handles(first));
        }
      } else {
        Tpm12Connection tpm = new Tpm12Connection(channel);
        for (int type : List.of(
            Tpm12Connection.RT_KEY,
            Tpm12Connection.RT_AUTH,
            Tpm12Connection.RT_TRANSPORT,
            RT_COUNTER)) {
          all.addAll(tpm.handles(type));
        }
      }
    }
    return all;
  }

  @Override
  public void close() {
    process.destroyForcibly().onExit().join();
  }

  private void start(Bytes state) throws IOException {
    if (!state.isEmpty()) {
      Files.write(stateFile(backend, folder), state.toByteArray());
    }
    Path log = folder.resolve("log");
    process = new ProcessBuilder(Swtpm.command(backend))
        .directory(folder.toFile())
        .redirectErrorStream(true)
        .redirectOutput(log.toFile())
        .start();
    ExternalPrograms.await(process, this::isListening);
    assertThat(process.isAlive()).as(Files.readString(log)).isTrue();
  }

  private boolean isListening() {
    try (TpmChannel probe = connect()) {
      return true;
    } catch (IOException notYet) {
      return false;
    }
  }
}
