package dev.tagma.internal.cluster;

import dev.tagma.internal.yaml.YamlSection;
import dev.tagma.internal.yaml.YamlSetting;

/**
 * The reader and writer of the section {@code execution} of {@code cluster.yaml}. A file without
 * that section has execution version 1.
 */
final class ExecutionSection {
  private ExecutionSection() {}

  static YamlSection open(YamlSetting setting) {
    return setting.section(
        "version",
        "first-primary",
        "call-steps",
        "call-depth",
        "call-allocated-bytes",
        "call-read-bytes",
        "call-millis",
        "approvals",
        "proposal-seconds");
  }

  static ExecutionRules rules(YamlSection section) {
    CallBudget min = CallBudget.MIN;
    CallBudget max = CallBudget.MAX;
    return new ExecutionRules(
        section.get("version").integer(2, ExecutionRules.LATEST_VERSION),
        new CallBudget(
            section.get("call-steps").number(min.steps(), max.steps()),
            section.get("call-depth").integer(min.depth(), max.depth()),
            section.get("call-allocated-bytes").number(min.allocatedBytes(), max.allocatedBytes()),
            section.get("call-read-bytes").number(min.readBytes(), max.readBytes()),
            section.get("call-millis").integer(min.millis(), max.millis())),
        new ApprovalRules(
            section.get("approvals").as(ApprovalRules::parseThreshold),
            section.get("proposal-seconds").integer(1, ApprovalRules.MAX_PROPOSAL_SECONDS)));
  }

  static ReplicaId firstPrimary(YamlSection section, int replicas) {
    return new ReplicaId(section.get("first-primary").integer(0, replicas - 1));
  }

  static String toYaml(ClusterConfig cluster) {
    CallBudget budget = cluster.rules().budget();
    return cluster.rules().version() == 1
        ? ""
        : """
        execution:
          version: %s
          # The replica that leads view 0.
          first-primary: %s
          # What one call of the service may use.
          call-steps: %s
          call-depth: %s
          call-allocated-bytes: %s
          call-read-bytes: %s
          call-millis: %s
          # How many admins must approve a proposal, and after how long it lapses.
          approvals: %s
          proposal-seconds: %s
        """.formatted(
                cluster.rules().version(),
                cluster.firstPrimary().index(),
                budget.steps(),
                budget.depth(),
                budget.allocatedBytes(),
                budget.readBytes(),
                budget.millis(),
                cluster.rules().approvals().thresholdText(),
                cluster.rules().approvals().proposalSeconds());
  }
}
