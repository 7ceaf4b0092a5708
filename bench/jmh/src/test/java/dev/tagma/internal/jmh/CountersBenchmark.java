package dev.tagma.internal.jmh;

import dev.tagma.Bytes;
import dev.tagma.internal.cli.launcher.TemporaryCluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.UsigCertificate;
import java.io.IOException;
import java.util.stream.IntStream;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.TearDown;

/**
 * A benchmark of {@code createUi} and {@code verifyUi} on the back ends of the trusted counter. The
 * TPMs are emulated.
 */
public class CountersBenchmark extends BenchmarkDefaults {
  private static final ReplicaId CREATOR = new ReplicaId(0);
  private static final Digest MESSAGE = Digest.of(Bytes.EMPTY);

  @Param({
    "minbft/nonsecure",
    "minbft/daemon",
    "minzyzzyva/nonsecure",
    "minzyzzyva/daemon",
    "minbft/tpm12",
    "minbft/tpm2"
  })
  public String cluster;

  private TemporaryCluster processes;
  private Usig creator;
  private Usig verifier;
  private UsigCertificate last;

  @Setup
  public void start() throws IOException, InterruptedException {
    ClusterPlan plan = plan(cluster);
    processes = TemporaryCluster.start(plan);
    // Only the counters are needed. Kill the replicas, so that they use up no counter values.
    IntStream.range(0, plan.hosts().size()).forEach(processes::kill);
    creator = open(CREATOR);
    verifier = open(new ReplicaId(1));
    last = creator.createUi(creator.counter() + 1, MESSAGE);
  }

  @TearDown
  public void stop() {
    processes.close();
  }

  @Benchmark
  public UsigCertificate createUi() {
    last = creator.createUi(last.counter() + 1, MESSAGE);
    return last;
  }

  @Benchmark
  public void verifyUi() {
    if (!verifier.verifyUi(CREATOR, last, MESSAGE)) {
      throw new AssertionError("a valid USIG certificate was refused");
    }
  }

  private Usig open(ReplicaId replica) {
    return ReplicaFolder.read(ReplicaFolder.in(processes.folder(), replica)).openUsig(0);
  }
}
