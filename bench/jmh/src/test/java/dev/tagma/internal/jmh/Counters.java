package dev.tagma.internal.jmh;

import dev.tagma.Bytes;
import dev.tagma.internal.cli.TemporaryCluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.server.ClusterPlan;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.usig.Ui;
import dev.tagma.internal.usig.Usig;
import java.io.IOException;
import java.util.stream.IntStream;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.TearDown;

/** The two calls of each trusted counter. The TPMs are emulators. */
public class Counters extends Defaults {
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
  private Ui last;

  @Setup
  public void start() throws IOException, InterruptedException {
    ClusterPlan plan = plan(cluster);
    processes = TemporaryCluster.start(plan);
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
  public Ui createUi() {
    last = creator.createUi(last.counter() + 1, MESSAGE);
    return last;
  }

  @Benchmark
  public void verifyUi() {
    if (!verifier.verifyUi(CREATOR, last, MESSAGE)) {
      throw new AssertionError("a true UI was refused");
    }
  }

  private Usig open(ReplicaId replica) {
    return ReplicaFolder.read(ReplicaFolder.in(processes.folder(), replica)).openUsig(0);
  }
}
