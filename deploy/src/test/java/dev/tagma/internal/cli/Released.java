package dev.tagma.internal.cli;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The sample of every stored format that {@code make-formats} wrote with the first release. */
final class Released {
  private static final Pattern PORT = Pattern.compile("(?m)^( *port: )710([0-9])$");

  private Released() {}

  /** Unpacks it into a shell's folder, on free ports. */
  static void unpack(Shell shell, Path folder) throws IOException {
    shell
        .run(
            "tar",
            "--no-same-owner",
            "-xzf",
            Shell.CHECKOUT
                .resolve("deploy/src/test/released/formats-0.1.0.tar.gz")
                .toString())
        .ok();
    int base = Shell.freePorts();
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
