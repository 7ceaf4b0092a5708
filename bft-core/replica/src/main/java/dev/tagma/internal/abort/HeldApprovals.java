package dev.tagma.internal.abort;

import dev.tagma.internal.cluster.ClientId;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * The approvals of aborts that admins have given this executor, whose signatures have been checked.
 * It holds only the latest of each admin, so no admin can crowd out another's. None of this is
 * logged.
 */
final class HeldApprovals {
  private final int needed;
  private final Map<ClientId, AdminApproval> latest =
      new TreeMap<>(Comparator.comparing(ClientId::name));

  /** Creates an empty set, for a cluster in which {@code needed} admins must approve. */
  HeldApprovals(int needed) {
    this.needed = needed;
  }

  void put(AdminApproval approval) {
    latest.put(approval.admin(), approval);
  }

  void withdraw(ClientId admin, AbortDecision decision) {
    latest.computeIfPresent(
        admin, (unused, held) -> held.decision().equals(decision) ? null : held);
  }

  Stream<AdminApproval> all() {
    return latest.values().stream();
  }

  /** Returns enough approvals of one decision that covers an abort, if there are enough. */
  Optional<ApprovalQuorum> quorumFor(Abort abort) {
    return quorumFor(abort, true).or(() -> quorumFor(abort, false));
  }

  private Optional<ApprovalQuorum> quorumFor(Abort abort, boolean force) {
    List<AdminApproval> matching = all()
        .filter(each -> each.decision().covers(abort) && each.decision().force() == force)
        .limit(needed)
        .toList();
    return matching.size() == needed ? Optional.of(new ApprovalQuorum(matching)) : Optional.empty();
  }
}
