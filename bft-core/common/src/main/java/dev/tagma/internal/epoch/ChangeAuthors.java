package dev.tagma.internal.epoch;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.text.Text;
import java.util.List;
import java.util.Optional;

/**
 * Who proposed and who approved a configuration change. Execution adds this to the change, so the
 * replicas sign it in the epoch certificate, and no admin can forge it.
 *
 * @param proposer the admin that asked for the change, or the replica that asked for fresh keys
 * @param approvers the admins that approved the change, or the replicas that voted for the keys
 * @param proposal the id of the proposal, if the change needed one
 * @param time the agreed time at which the change was made, in milliseconds since 1970
 * @param setsTime whether the change also asked to set the agreed time back
 */
public record ChangeAuthors(
    ClientId proposer,
    List<ClientId> approvers,
    Optional<Digest> proposal,
    long time,
    boolean setsTime)
    implements Encodable {
  static ChangeAuthors read(Decoder in) {
    return new ChangeAuthors(
        ClientId.read(in),
        in.list(Limits.CLIENTS, ClientId::read),
        in.optional(Digest::read),
        in.number(),
        in.flag());
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(proposer).list(approvers).optional(proposal).number(time).flag(setsTime);
  }

  /** Returns a phrase such as "proposed by ann, approved by ann, bo at 2027-01-31T09:00:00Z". */
  public String describe() {
    return "%s by %s, approved by %s at %s%s"
        .formatted(
            proposer.replica().isPresent() ? "fresh keys asked for" : "proposed",
            ClientId.names(List.of(proposer)),
            ClientId.names(approvers),
            Text.time(time),
            proposal.map(id -> " (proposal " + id + ")").orElse(""));
  }
}
