package dev.tagma.internal.compare.contender;

import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.process.FreePorts;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;

/**
 * The temporary folder and the processes of one row. Closing it kills the processes and deletes the
 * folder, and so does the end of the JVM, as after Ctrl-C.
 */
public final class Workspace implements AutoCloseable {
  /** Starts something that must be closed. */
  interface Starter<T extends AutoCloseable> {
    T start() throws IOException, InterruptedException;
  }

  /** Below the ports of Tagma's temporary clusters, and those of outgoing connections. */
  private static final int PORTS_FROM = 23_000;

  private final Path folder = Files.createTempDirectory("tagma-compare-");
  private final Deque<AutoCloseable> started = new ArrayDeque<>();
  private int logs;
  private boolean closed;

  public Workspace() throws IOException {
    started.push(() -> Folders.delete(folder));
    Runtime.getRuntime().addShutdownHook(new Thread(this::close));
  }

  /** Returns the first of {@code count} consecutive free ports on loopback. */
  static int freePorts(int count) {
    return FreePorts.find(count, PORTS_FROM);
  }

  Path folder() {
    return folder;
  }

  /** It is synchronized, so that nothing starts during or after the clean-up. */
  synchronized <T extends AutoCloseable> T own(Starter<T> starter)
      throws IOException, InterruptedException {
    if (closed) {
      throw new FatalException("the comparison was interrupted");
    }
    T resource = starter.start();
    started.push(resource);
    return resource;
  }

  /** Starts a program whose output goes to a log. */
  Child start(String name, List<String> command) throws IOException, InterruptedException {
    return own(() -> new Child(name, builder(command), newLog(), false));
  }

  /** Starts a program whose standard output the caller reads. */
  Child startPiped(String name, List<String> command) throws IOException, InterruptedException {
    return own(() -> new Child(name, builder(command), newLog(), true));
  }

  private ProcessBuilder builder(List<String> command) {
    ProcessBuilder builder = new ProcessBuilder(command).directory(folder.toFile());
    // etcd would take settings from these.
    builder.environment().keySet().removeIf(name -> name.startsWith("ETCD_"));
    return builder;
  }

  private Path newLog() {
    return folder.resolve(logs++ + ".log");
  }

  @Override
  public synchronized void close() {
    closed = true;
    while (!started.isEmpty()) {
      try {
        started.pop().close();
      } catch (Exception e) {
        // The others must still be closed.
        System.err.println("compare: cleaning up failed: " + Text.reason(e));
      }
    }
  }
}
