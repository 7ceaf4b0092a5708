package dev.tagma.internal.jmh;

import dev.tagma.internal.admin.ReplicaProvisioner;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.yaml.EnumNames;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/**
 * The base class of all JMH benchmarks, whose annotations are the settings that apply unless a
 * benchmark overrides them.
 */
@State(Scope.Benchmark)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
@Fork(1)
@Warmup(iterations = 3, time = 1)
@Measurement(iterations = 5, time = 1)
public abstract class BenchmarkDefaults {
  /**
   * Returns the plan of a local cluster with f=1 that runs the null service.
   *
   * @param name a protocol such as {@code pbft}, or a protocol and a counter back end such as
   *     {@code minbft/daemon}. The default back end is {@code nonsecure}
   */
  static ClusterPlan plan(String name) {
    String[] words = name.split("/", -1);
    ProtocolKind protocol = EnumNames.choose(ProtocolKind.class, words[0]);
    UsigBackend backend =
        words.length == 1 ? UsigBackend.NONSECURE : EnumNames.choose(UsigBackend.class, words[1]);
    return ClusterPlan.local(
        protocol,
        1,
        "null",
        ReplicaProvisioner.counterSource(backend, UsigForm.defaultFor(protocol)),
        Durability.SYNC);
  }
}
