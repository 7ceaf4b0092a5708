package dev.tagma.internal.cli.option;

import static java.util.Objects.requireNonNullElse;

import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.cluster.ApprovalRules;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.epoch.ConfigBuilder;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that set how many admins must approve a proposal, and for how long they can. */
public final class ApprovalOptions {
  @Option(
      names = "--approvals",
      paramLabel = "K",
      description =
          "How many admins must approve a change or a backup: a number, or 'majority', which a new cluster has.")
  private @Nullable String threshold;

  @Option(
      names = "--proposal-seconds",
      paramLabel = "N",
      description = "The time after which a proposal lapses. A new cluster has 604800, a week.")
  private @Nullable Integer seconds;

  /** Returns the rules with the settings that were given on the command line. */
  public ExecutionRules applyTo(ExecutionRules rules) {
    if (threshold == null && seconds == null) {
      return rules;
    }
    return rules.withApprovals(new ApprovalRules(
        threshold == null
            ? rules.approvals().threshold()
            : ApprovalRules.parseThreshold(threshold.strip()),
        requireNonNullElse(seconds, rules.approvals().proposalSeconds())));
  }

  public void applyTo(ConfigBuilder builder) {
    builder.setRules(applyTo(builder.rules()));
  }

  /** Warns if a cluster's admins must all agree, so that one of them can block every change. */
  public static void warnIfUnanimous(ClusterConfig cluster) {
    if (cluster.approvalsNeeded() > 1
        && cluster.approvalsNeeded() == cluster.admins().size()) {
      Warning.print(
          "every admin must approve each change, so one lost key would block all changes for good. Add another admin");
    }
  }
}
