package dev.tagma.internal.testing;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * The base class of tests that fuzz a decoder. A subclass gives valid samples and a check that must
 * pass on any input. Every build runs the check on seeded mutations of the samples, and the nightly
 * run has Jazzer search for a failing input with coverage feedback.
 */
public abstract class FuzzTestBase {
  private static final int MUTATIONS = 300;
  private static final int MAX_INPUT_BYTES = 8192;

  /** The classes whose coverage guides Jazzer. */
  private static final String INSTRUMENTED = "dev.tagma.**";

  /** Matches a status line of Jazzer, and captures how many branches it has covered so far. */
  private static final Pattern COVERAGE = Pattern.compile("(?:INITED|DONE) +cov: (\\d+)");

  /** Returns valid inputs, from which fuzzing starts. */
  protected abstract List<byte[]> samples();

  /** Decodes an input, and throws if the decoder misbehaves. It keeps no state between inputs. */
  protected abstract void check(byte[] input) throws Exception;

  @Test
  protected void theSamplesAndTheirMutationsPassTheCheck() throws Exception {
    List<byte[]> samples = samples();
    assertThat(samples).isNotEmpty();
    for (byte[] sample : samples) {
      check(sample);
      ByteMutations.mutatedCopies(sample, MUTATIONS / samples.size())
          .forEach(input -> assertThatCode(() -> check(input))
              .as(() -> "on " + HexFormat.of().formatHex(input))
              .doesNotThrowAnyException());
    }
  }

  /**
   * Runs Jazzer in a JVM of its own, for as many seconds as {@code -Dseeds} says. Its output and
   * any failing input stay in the module's {@code target/jazzer}.
   */
  @Test
  @Tag("nightly")
  protected void jazzerFindsNoInputThatFailsTheCheck(@TempDir Path corpus) throws Exception {
    List<byte[]> samples = samples();
    for (int i = 0; i < samples.size(); i++) {
      Files.write(corpus.resolve("sample-" + i), samples.get(i));
    }
    Path results = Files.createDirectories(Path.of("target/jazzer", getClass().getSimpleName()));
    Path log = results.resolve("log");

    int status = runJazzer(corpus, results, log);

    String output = Files.readString(log, ISO_8859_1);
    assertThat(status)
        .as(() -> output.substring(Math.max(0, output.length() - 20_000)))
        .isZero();
    List<Integer> branches = COVERAGE
        .matcher(output)
        .results()
        .map(line -> Integer.valueOf(line.group(1)))
        .toList();
    assertThat(branches).as("the coverage at the start and the end of %s", log).hasSize(2);
    System.out.printf(
        "%s: Jazzer went from %d to %d branches%n",
        getClass().getSimpleName(), branches.get(0), branches.get(1));
    assertThat(branches.get(1)).isGreaterThan(branches.get(0));
  }

  private int runJazzer(Path corpus, Path results, Path log)
      throws IOException, InterruptedException {
    Process jazzer = new ProcessBuilder(
            Path.of(System.getProperty("java.home"), "bin/java").toString(),
            "-ea",
            "-Xmx1g",
            "-XX:+UseSerialGC",
            "-XX:+EnableDynamicAgentLoading",
            "--enable-native-access=ALL-UNNAMED",
            "-cp",
            System.getProperty("java.class.path"),
            "com.code_intelligence.jazzer.Jazzer",
            "--target_class=" + JazzerTarget.class.getName(),
            "--target_args=" + getClass().getName(),
            "--instrumentation_includes=" + INSTRUMENTED,
            "--custom_hook_includes=" + INSTRUMENTED,
            "--reproducer_path=" + results,
            "-artifact_prefix=" + results + "/",
            "-max_len=" + MAX_INPUT_BYTES,
            "-timeout=60",
            "-max_total_time=" + Integer.getInteger("tagma.seeds", 100),
            corpus.toString())
        .redirectErrorStream(true)
        .redirectOutput(log.toFile())
        .start();
    try {
      return jazzer.waitFor();
    } finally {
      jazzer.destroyForcibly();
    }
  }

  /** The class that Jazzer calls. Jazzer finds both methods by their names. */
  public static final class JazzerTarget {
    private static FuzzTestBase test;

    private JazzerTarget() {}

    /** Creates the test whose class the only argument names. */
    public static void fuzzerInitialize(String[] arguments) throws ReflectiveOperationException {
      var constructor =
          Class.forName(arguments[0]).asSubclass(FuzzTestBase.class).getDeclaredConstructor();
      constructor.setAccessible(true);
      test = constructor.newInstance();
    }

    public static void fuzzerTestOneInput(byte[] input) throws Exception {
      test.check(input);
    }
  }
}
