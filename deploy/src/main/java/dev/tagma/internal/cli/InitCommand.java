package dev.tagma.internal.cli;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.server.ClusterCreator;
import dev.tagma.internal.server.ClusterPlan;
import dev.tagma.internal.server.Services;
import dev.tagma.internal.usig.CounterSource;
import dev.tagma.internal.usig.EnrolledCounters;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "init", description = "Writes a new cluster's configuration, keys and empty logs.")
final class InitCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR", description = "The folder for the cluster.")
  private Path folder = Path.of("");

  @Mixin
  private ProtocolOption protocol = new ProtocolOption();

  @Option(
      names = "--f",
      paramLabel = "F",
      description = "How many replicas may be faulty at once (default: 1).")
  private int f = 1;

  @Option(
      names = "--witnesses",
      paramLabel = "N",
      description =
          "How many replicas order but do not run the service: up to F for zyzzyva, and 3F for zyzzyva5 (default: 0).")
  private int witnesses;

  @Mixin
  private UsigOption usig = new UsigOption();

  @Option(
      names = "--usig-form",
      paramLabel = "FORM",
      description =
          "How counters certify messages: signature, or hmac (the default where it is possible).")
  private @Nullable UsigForm usigForm;

  @Option(
      names = {"--enrolments", "--enrollments"},
      split = ",",
      paramLabel = "FILE",
      description = "What 'tagma enrol' printed on each replica's host, in place of new counters.")
  private @Nullable List<Path> enrolments;

  @Option(
      names = "--service",
      paramLabel = "kv|null|CLASS",
      description = "The service (default: kv).")
  private String service = "kv";

  @Option(
      names = "--service-jar",
      paramLabel = "JAR",
      description = "The jar that holds the service's class, and all that it needs but Tagma.")
  private @Nullable Path serviceJar;

  @Option(
      names = "--base-port",
      paramLabel = "N",
      description = "The cluster uses ports N to N+99 (default: 7400).")
  private int basePort = 7400;

  @Option(
      names = "--hosts",
      split = ",",
      paramLabel = "HOST",
      description = "One host for each replica (default: loopback).")
  private @Nullable List<String> hosts;

  @Mixin
  private DurabilityOption durability = new DurabilityOption();

  @Override
  public Integer call() throws IOException {
    ClusterPlan plan = new ClusterPlan(
        protocol.kind,
        f,
        witnesses,
        ServiceSpec.parseName(service),
        Optional.ofNullable(serviceJar),
        counters(),
        durability.level,
        hosts == null
            ? ClusterPlan.loopback(protocol.kind, f)
            : hosts.stream().map(Address::parseHost).toList(),
        basePort,
        true);
    Services.check(plan.service(), plan.serviceJar());
    Cluster cluster = ClusterCreator.create(folder, plan);
    System.out.printf(
        "Made a cluster of %s replicas in %s. Start it with: tagma up %s%n",
        cluster.size(), folder, folder);
    if (enrolments == null && usig.backend().isTpm()) {
      System.err.println(
          "Its TPMs are emulators, which stop no intruder. 'tagma enrol' sets up a real one.");
    }
    return 0;
  }

  private CounterSource counters() {
    if (enrolments == null) {
      return usig.counters(Optional.ofNullable(usigForm));
    }
    ConfigException.require(usigForm != UsigForm.HMAC, "enrolled counters have the signature form");
    EnrolledCounters counters = EnrolledCounters.read(enrolments, protocol.kind.replicas(f));
    counters.pins().forEach(pin -> usig.check(pin.backend(), "an enrolled counter"));
    return counters;
  }
}
