package dev.tagma.internal.abort;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import java.util.List;

/**
 * The approvals of one decision by k different admins, where k is the cluster's threshold. With
 * them, an abort certificate may lack the votes of up to f executors. Every vote and certificate of
 * such an abort carries them, so no executor takes another's word for what the admins approved.
 */
public record ApprovalQuorum(List<AdminApproval> approvals) implements Encodable {
  public ApprovalQuorum {
    MalformedException.require(!approvals.isEmpty(), "no admin has approved an abort");
    approvals = List.copyOf(approvals);
  }

  static ApprovalQuorum read(Decoder in) {
    return new ApprovalQuorum(in.list(Limits.CLIENTS, AdminApproval::read));
  }

  AbortDecision decision() {
    return approvals.get(0).decision();
  }

  /** Returns a phrase for a log, such as "approved by ann, bo with --force". */
  String describe() {
    return "approved by " + ClientId.names(admins()) + (decision().force() ? " with --force" : "");
  }

  private List<ClientId> admins() {
    return approvals.stream().map(AdminApproval::admin).toList();
  }

  /**
   * Throws a {@link MalformedException} unless exactly k different admins have signed one decision,
   * which covers the abort.
   */
  void require(Keyring keyring, Abort abort) {
    int needed = keyring.cluster().approvalsNeeded();
    MalformedException.require(
        approvals.size() == needed && admins().stream().distinct().count() == needed,
        "an abort needs the approvals of " + needed + " different admins");
    MalformedException.require(
        decision().covers(abort)
            && approvals.stream().allMatch(each -> each.decision().equals(decision())),
        "an abort has an approval of another decision");
    approvals.forEach(each -> each.require(keyring));
  }

  @Override
  public void writeTo(Encoder out) {
    out.list(approvals);
  }
}
