package dev.tagma.internal.system.command;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Files;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tests {@code tagma bench} by running each kind of load for a second or two. */
@Tag("nightly")
class BenchIT extends ShellTestBase {
  @BeforeEach
  void disableTheOptimisingCompiler() {
    shell.export("TAGMA_OPTS", "-XX:TieredStopAtLevel=1");
  }

  @ParameterizedTest
  @CsvSource({
    "--protocol none --request 4096, replica-0 clients",
    "--protocol zyzzyva --dead-backup --reply 4096, replica-0 replica-1 replica-2 clients",
    "--protocol minbft --usig nonsecure --f 2 --read-only, replica-0 replica-1 replica-2 replica-3 replica-4 clients",
    "--protocol pbft --ycsb a --keys 500, replica-0 replica-1 replica-2 replica-3 clients",
    "--protocol minbft, replica-0 replica-1 replica-2 usig-0 usig-1 usig-2 clients"
  })
  void theCpuTimeOfEachProcessIsReported(String options, String processes) throws IOException {
    JsonNode figures =
        new ObjectMapper().readTree(bench(options + " --window 8 --json").ok());

    assertThat(figures.get("opsPerSecond").asLong()).isPositive();
    assertThat(figures.get("processes").fieldNames())
        .toIterable()
        .containsExactlyInAnyOrder(processes.split(" "));
    assertThat(figures.get("processes").get("replica-0").get("cpuMicrosPerOp").asDouble())
        .isPositive();
  }

  @Test
  void anOpenLoopKeepsToItsRate() throws IOException {
    JsonNode figures =
        new ObjectMapper().readTree(bench("--protocol none --rate 50 --json").ok());

    assertThat(figures.get("offeredPerSecond").asLong()).isEqualTo(50);
    assertThat(figures.get("opsPerSecond").asLong()).isBetween(1L, 51L);
  }

  @Test
  void theReportPlotsEachProtocol() throws IOException {
    bench("--protocol none,minbft --window 16 --report a<b.html").ok();

    assertThat(Files.readString(folder.resolve("a<b.html")))
        .contains("<svg", ">none<", ">minbft<", "a&lt;b.html")
        .doesNotContain("NaN", "a<b");
  }

  @ParameterizedTest
  @CsvSource({
    "--protocol none --dead-backup, no backup",
    "'--protocol minbft,pbtf', pbtf",
    "--protocol pbft --keys 5, --keys is for --ycsb",
    "--protocol pbft --ycsb a --read-only, calls of its own",
    "--protocol pbft --rate 5 --report r.html, its own rates",
    "--protocol pbft --report missing/r.html, cannot be written"
  })
  void wrongOptionsAreRefusedBeforeAnythingIsMeasured(String options, String message) {
    Shell.CommandResult result = bench(options);

    assertThat(result.status()).isEqualTo(ExitStatus.USAGE_ERROR);
    assertThat(result.err()).contains(message).doesNotContain("Warming up");
  }

  private Shell.CommandResult bench(String options) {
    return shell.tagma(("bench --warmup 1 --seconds 1 " + options).split(" "));
  }
}
