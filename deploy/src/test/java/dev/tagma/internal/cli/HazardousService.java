package dev.tagma.internal.cli;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Builds the jar of a test service whose calls recurse, loop, allocate or sleep on request. The
 * first word of a command or query names the hazard.
 *
 * <p>A command writes its own text as a key before it misbehaves, so that a test can check that a
 * failed command leaves no write behind. The query {@code has KEY} returns 1 if that key exists,
 * and 0 otherwise.
 */
final class HazardousService {
  /**
   * The hazards that happen in the jar's own code, which is metered. Each maps to the setting of
   * the call budget that stops it.
   */
  static final Map<String, String> METERED = new TreeMap<>(Map.of(
      "recursion", "call-depth", "loop", "call-steps", "allocation", "call-allocated-bytes"));

  /** The hazards that happen inside the JDK's code, which metering does not cover. */
  static final List<String> UNMETERED = List.of("jdk-recursion", "jdk-loop", "jdk-allocation");

  private static final String SOURCE = """
      import dev.tagma.*;
      public class Hazardous implements Service {
        public Bytes execute(Bytes command, Transaction tx) {
          tx.put(command, command);
          return misbehave(command, tx);
        }
        public Bytes query(Bytes query, State state) {
          return misbehave(query, state);
        }
        public Footprint footprint(Bytes command) {
          return Footprint.nothing().writing(command);
        }
        private Bytes misbehave(Bytes request, State state) {
          String[] words = request.toUtf8().split(" ", 2);
          long n = 0;
          try {
            switch (words[0]) {
              case "recursion" -> n = depth();
              case "loop" -> { while (n >= 0) n = n * 31 & 0xffff; }
              case "allocation" -> n = new long[Integer.MAX_VALUE - 8].length;
              case "jdk-recursion" -> n = "memo ".repeat(2_000_000).matches("([a-z]| )*") ? 1 : 0;
              case "jdk-loop" -> n = "a".repeat(200).matches("(.*a){30}b") ? 1 : 0;
              case "jdk-allocation" -> n = new java.util.ArrayList<>(Integer.MAX_VALUE - 8).size();
              case "steps" -> { for (long i = Long.parseLong(words[1]); i > 0; i--) n = n * 31 + i; }
              case "sleep" -> Thread.sleep(Long.parseLong(words[1]));
              case "has" -> n = state.get(Bytes.utf8(words[1])).isPresent() ? 1 : 0;
              default -> {}
            }
          } catch (Throwable caught) {
            return Bytes.utf8("caught");
          }
          return Bytes.utf8("" + n);
        }
        private int depth() {
          return depth() + 1;
        }
      }
      """;

  private HazardousService() {}

  /**
   * Compiles this service into {@code hazardous.jar}, creates the cluster {@code c} with it, and
   * returns the cluster's base port.
   */
  static int initCluster(Shell shell, Path folder) throws IOException {
    Files.writeString(folder.resolve("Hazardous.java"), SOURCE);
    shell
        .run(
            "javac",
            "-cp",
            Shell.TAGMA.resolveSibling("../lib") + "/*",
            "-d",
            "out",
            "Hazardous.java")
        .ok();
    shell.run("jar", "cf", "hazardous.jar", "-C", "out", ".").ok();
    return shell.init("c", "--service", "Hazardous", "--service-jar", "hazardous.jar");
  }
}
