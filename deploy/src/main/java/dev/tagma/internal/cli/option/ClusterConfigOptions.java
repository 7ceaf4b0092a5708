package dev.tagma.internal.cli.option;

import static java.util.Objects.requireNonNullElse;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.server.setup.ClusterPlan;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/**
 * The options for the parts of a configuration that are chosen when a cluster is made, and that
 * {@code tagma admin reconfigure} can change later. They have no defaults here, because each
 * command supplies its own.
 */
public final class ClusterConfigOptions {
  @Option(
      names = "--f",
      paramLabel = "F",
      description = "How many replicas may be faulty at once (a new cluster's default: 1).")
  private @Nullable Integer f;

  @Option(
      names = "--witnesses",
      paramLabel = "N",
      description =
          "How many replicas order but do not run the service: up to F for pbft and zyzzyva, and 3F for zyzzyva5 (a new cluster's default: 0).")
  private @Nullable Integer witnesses;

  @Mixin
  public UsigOption usig = new UsigOption();

  @Option(
      names = "--usig-form",
      paramLabel = "FORM",
      description =
          "How counters certify messages: signature, or hmac (the default for minbft and minzyzzyva on one machine, where it is possible).")
  private @Nullable UsigForm form;

  @Option(
      names = "--service",
      paramLabel = "kv|fs|null|CLASS",
      description = "The service (a new cluster's default: kv).")
  private @Nullable String service;

  @Option(
      names = "--service-jar",
      paramLabel = "JAR",
      description = "The jar that holds the service's class, and all that it needs but Tagma.")
  private @Nullable Path jar;

  @Mixin
  public MembersOption members = new MembersOption();

  public int f(int defaultValue) {
    return ClusterPlan.checkFaults(requireNonNullElse(f, defaultValue));
  }

  /**
   * Returns the number of witnesses that was given. By default it is the former number, reduced to
   * the most that the protocol allows.
   */
  public int witnesses(ProtocolKind protocol, int faults, int former) {
    return requireNonNullElse(witnesses, Math.min(former, protocol.maxWitnesses(faults)));
  }

  public Optional<UsigForm> form() {
    return Optional.ofNullable(form);
  }

  public Optional<String> service() {
    return Optional.ofNullable(service).map(ServiceSpec::parseName);
  }

  public Optional<Path> jar() {
    return Optional.ofNullable(jar);
  }
}
