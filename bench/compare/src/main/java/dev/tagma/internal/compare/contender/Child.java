package dev.tagma.internal.compare.contender;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.error.FatalException;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** A program that the comparison has started. Every wait for it has a limit. */
final class Child implements AutoCloseable {
  /** A condition to wait for. An exception counts as "not yet". */
  interface Condition {
    boolean holds() throws IOException, InterruptedException;
  }

  /** The limit for a program to start, and for a run to end after its planned time. */
  static final Duration TIMEOUT = Duration.ofMinutes(2);

  private static final int SHOWN_OUTPUT_CHARS = 3_000;
  private static final long POLL_MILLIS = 50;

  private final String name;
  private final Path log;
  private final Process process;

  Child(String name, ProcessBuilder builder, Path log, boolean pipesOutput) throws IOException {
    this.name = name;
    this.log = log;
    process = (pipesOutput
            ? builder.redirectError(log.toFile())
            : builder.redirectErrorStream(true).redirectOutput(log.toFile()))
        .start();
  }

  String name() {
    return name;
  }

  /** Returns the process, and throws if it has ended. */
  ProcessHandle handle() throws IOException {
    if (!process.isAlive()) {
      throw failure("ended with status " + process.exitValue());
    }
    return process.toHandle();
  }

  OutputStream input() {
    return process.getOutputStream();
  }

  String output() throws IOException {
    return new String(Files.readAllBytes(log), UTF_8);
  }

  void await(String what, Condition condition) throws IOException, InterruptedException {
    long start = System.nanoTime();
    while (!holds(condition)) {
      handle();
      if (System.nanoTime() - start > TIMEOUT.toNanos()) {
        throw failure("did not " + what + " within " + TIMEOUT.toSeconds() + " s");
      }
      Thread.sleep(POLL_MILLIS);
    }
  }

  private static boolean holds(Condition condition) throws InterruptedException {
    try {
      return condition.holds();
    } catch (IOException notYet) {
      return false;
    }
  }

  void awaitPort(int port) throws IOException, InterruptedException {
    await("listen", () -> {
      new Socket(InetAddress.getLoopbackAddress(), port).close();
      return true;
    });
  }

  /** Waits for the program to succeed, and returns its output. */
  String finish(Duration limit) throws IOException, InterruptedException {
    if (!process.waitFor(limit.toMillis(), TimeUnit.MILLISECONDS)) {
      throw failure("did not end within " + limit.toSeconds() + " s");
    }
    if (process.exitValue() != 0) {
      throw failure("ended with status " + process.exitValue());
    }
    return output();
  }

  String readLine(Duration limit) throws IOException, InterruptedException {
    BufferedReader lines = process.inputReader(UTF_8);
    FutureTask<String> line = new FutureTask<>(lines::readLine);
    Thread reader = new Thread(line, "compare-reader");
    reader.setDaemon(true);
    reader.start();
    try {
      String text = line.get(limit.toMillis(), TimeUnit.MILLISECONDS);
      if (text == null) {
        throw failure("ended without an answer");
      }
      return text;
    } catch (ExecutionException | TimeoutException e) {
      FatalException failure = failure("did not answer within " + limit.toSeconds() + " s");
      failure.addSuppressed(e);
      throw failure;
    }
  }

  FatalException failure(String what) throws IOException {
    String output = output().strip();
    return new FatalException(name + " " + what + ". Its output ends with:\n"
        + output.substring(Math.max(0, output.length() - SHOWN_OUTPUT_CHARS)));
  }

  @Override
  public void close() {
    if (process.isAlive()) {
      List<ProcessHandle> descendants = process.descendants().toList();
      process.destroyForcibly().onExit().join();
      descendants.forEach(ProcessHandle::destroyForcibly);
    }
  }
}
