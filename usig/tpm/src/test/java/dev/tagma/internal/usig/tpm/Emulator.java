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

/** A swtpm that outlives its connections, as a chip does. It serves one of them at a time. */
final class Emulator implements AutoCloseable {
  private static final int RT_COUNTER = 6;

  private final UsigBackend backend;
  private final Path folder;
  private volatile Process process;

  /** Starts one with what {@link #state} returned, or with no bytes for a new one. */
  Emulator(UsigBackend backend, Path folder, Bytes state) throws IOException {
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

  /** Returns all that survives a power cut. */
  Bytes state() throws IOException {
    return Bytes.of(Files.readAllBytes(stateFile(backend, folder)));
  }

  /** Cuts the power, and puts it on again. */
  void reset() throws IOException {
    restore(Bytes.EMPTY);
  }

  void restore(Bytes state) throws IOException {
    close();
    start(state);
  }

  /** Gives a hierarchy of a TPM 2.0 another password. */
  void changePassword(TPM_RH hierarchy, String from, String to) throws IOException {
    try (TpmChannel channel = connect()) {
      TPM_HANDLE handle = Tpm2.handle(hierarchy.toInt(), from.getBytes(UTF_8));
      new Tpm2(channel).run(tss -> tss.HierarchyChangeAuth(handle, to.getBytes(UTF_8)));
    }
  }

  /** Clears one that has no passwords. */
  void clear() throws IOException {
    try (TpmChannel channel = connect()) {
      if (backend == UsigBackend.TPM2) {
        new Tpm2(channel).run(tss -> tss.Clear(Host2.hierarchy(TPM_RH.LOCKOUT)));
      } else {
        Owner12.clear(new Tpm12(channel));
      }
    }
  }

  /** Returns the handles of all its keys, counters and sessions. */
  List<Integer> handles() throws IOException {
    List<Integer> all = new ArrayList<>();
    try (TpmChannel channel = connect()) {
      if (backend == UsigBackend.TPM2) {
        Tpm2 tpm = new Tpm2(channel);
        for (int first : List.of(0x01000000, 0x02000000, 0x80000000, 0x81000000)) {
          all.addAll(tpm.handles(first));
        }
      } else {
        Tpm12 tpm = new Tpm12(channel);
        for (int type : List.of(Tpm12.RT_KEY, Tpm12.RT_AUTH, Tpm12.RT_TRANSPORT, RT_COUNTER)) {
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
    Tools.await(process, this::isListening);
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
