package dev.tagma.internal.jmh;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cli.launcher.TemporaryCluster;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.annotations.Warmup;

/**
 * A benchmark of throughput and latency for empty commands from one client, with a separate process
 * for each replica and for each counter that is not nonsecure.
 *
 * <p>The replicas are JVMs too, and JMH does not see their compilers. On two cores, rates rise for
 * about a minute after a start, so the warm-up lasts that long. Ten iterations give JMH enough
 * samples for a useful confidence interval.
 */
@Warmup(iterations = 6, time = 10)
@Measurement(iterations = 10, time = 3)
public class EndToEndBenchmark extends BenchmarkDefaults {
  private static final int OUTSTANDING_CALLS = 4_096;

  @Param({
    "pbft",
    "zyzzyva",
    "zyzzyva5",
    "minbft",
    "minbft/daemon",
    "minbft/tpm12",
    "minbft/tpm2",
    "minzyzzyva",
    "minzyzzyva/daemon",
    "minzyzzyva/tpm12",
    "minzyzzyva/tpm2"
  })
  public String cluster;

  private final Deque<CompletableFuture<Bytes>> outstanding = new ArrayDeque<>();
  private TemporaryCluster replicas;
  private TagmaClient client;

  @Setup
  public void start() throws IOException, InterruptedException {
    replicas = TemporaryCluster.start(plan(cluster));
    client = TagmaClient.connect(replicas.clientFolder());
  }

  @TearDown
  public void stop() {
    client.close();
    replicas.close();
  }

  @Benchmark
  @BenchmarkMode(Mode.Throughput)
  @OutputTimeUnit(TimeUnit.SECONDS)
  public Bytes pipelined() {
    while (outstanding.size() < OUTSTANDING_CALLS) {
      outstanding.add(client.submit(Bytes.EMPTY));
    }
    return outstanding.remove().join();
  }

  @Benchmark
  @BenchmarkMode(Mode.SampleTime)
  public Bytes oneAtATime() {
    return client.submit(Bytes.EMPTY).join();
  }
}
