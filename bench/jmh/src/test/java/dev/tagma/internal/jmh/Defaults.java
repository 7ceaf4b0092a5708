package dev.tagma.internal.jmh;

import dev.tagma.internal.admin.Outfitter;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.ClusterPlan;
import dev.tagma.internal.yaml.Spelling;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/** What a benchmark has unless it says otherwise. */
@State(Scope.Benchmark)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
@Fork(1)
@Warmup(iterations = 3, time = 1)
@Measurement(iterations = 5, time = 1)
public abstract class Defaults {
  /** Plans a cluster with the null service, given as a protocol or as {@code PROTOCOL/USIG}. */
  static ClusterPlan plan(String name) {
    String[] words = name.split("/", -1);
    ProtocolKind protocol = Spelling.choose(ProtocolKind.class, words[0]);
    UsigBackend backend =
        words.length == 1 ? UsigBackend.NONSECURE : Spelling.choose(UsigBackend.class, words[1]);
    return ClusterPlan.local(
        protocol, 1, "null", Outfitter.source(backend, UsigForm.usual(protocol)), Durability.SYNC);
  }
}
