package dev.tagma.internal.system.compatibility;

import dev.tagma.internal.system.fixture.Shell;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The tar files with sample folders that the first release wrote, which this version must still
 * read.
 */
public enum ReleasedSamples {
  /** A sample of every stored format, made by the script {@code make-formats}. */
  FORMATS("formats-0.1.0.tar.gz"),

  /** Clusters that were killed under load, made by the script {@code make-killed}. */
  KILLED("killed-0.1.0.tar.xz");
  private static final Pattern PORT = Pattern.compile("(?m)^( *port: )710([0-9])$");

  private final String fileName;

  ReleasedSamples(String fileName) {
    this.fileName = fileName;
  }

  /**
   * Unpacks the samples into {@code folder}, which must be the shell's folder. It replaces their
   * ports with free ports, and removes their metrics ports.
   */
  public void unpack(Shell shell, Path folder) throws IOException {
    shell
        .run(
            "tar",
            "--no-same-owner",
            "-xf",
            Shell.CHECKOUT.resolve("deploy/src/test/released/" + fileName).toString())
        .ok();
    int base = Shell.freeBasePort();
    try (Stream<Path> files = Files.walk(folder)) {
      for (Path file : files.filter(path -> path.toString().endsWith(".yaml")).toList()) {
        Files.writeString(
            file,
            PORT.matcher(Files.readString(file))
                .replaceAll(port -> port.group(1) + (base + Integer.parseInt(port.group(2))))
                .replaceAll("(?m)^metrics-port:.*", ""));
      }
    }
  }
}
