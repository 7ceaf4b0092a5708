package dev.tagma.internal.cli.host;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.List;
import java.util.stream.Collectors;

/**
 * The exit status and the output of a program that has ended.
 *
 * @param lines its standard output and standard error together
 */
record ProgramResult(int status, List<String> lines) {
  private static final int MAX_OUTPUT_BYTES = 1 << 20;

  /**
   * Runs a program with the given standard input. It is killed if it prints more than 1 MiB, and
   * stopped if this process is.
   */
  static ProgramResult of(ProcessBuilder program, byte[] input) throws IOException {
    Process process = program.redirectErrorStream(true).start();
    // Ctrl-C does not reach a program that has no terminal.
    Thread stopAtShutdown = new Thread(process::destroy);
    Runtime.getRuntime().addShutdownHook(stopAtShutdown);
    try (InputStream output = process.getInputStream()) {
      try (OutputStream in = process.getOutputStream()) {
        in.write(input);
      } catch (IOException endedEarly) {
        // Its status and its output say why.
      }
      byte[] printed = output.readNBytes(MAX_OUTPUT_BYTES);
      if (printed.length == MAX_OUTPUT_BYTES) {
        process.destroy();
      }
      return new ProgramResult(
          process.onExit().join().exitValue(),
          new String(printed, UTF_8).lines().toList());
    } finally {
      try {
        Runtime.getRuntime().removeShutdownHook(stopAtShutdown);
      } catch (IllegalStateException shuttingDown) {
        // The hook is running.
      }
    }
  }

  static ProgramResult of(String... command) throws IOException {
    return of(new ProcessBuilder(command), new byte[0]);
  }

  /** Returns the output without control characters, which could drive the operator's terminal. */
  String text() {
    return lines.stream()
        .map(line -> line.replaceAll("\\p{Cc}", " "))
        .collect(Collectors.joining("\n"));
  }
}
