package dev.tagma.internal.abort;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * A message between executors about an operation or a slot that does not finish. An executor also
 * writes these messages to its log. {@link AbortAgreement} describes the protocol.
 */
public sealed interface AbortMessage extends Encodable {
  int RUNNING = 1;
  int STUCK = 2;
  int REFUSAL = 3;
  int VOTE = 4;
  int CERTIFICATE = 5;

  static AbortMessage read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case RUNNING -> new Running(Abort.read(in));
      case STUCK -> new Stuck(Abort.read(in));
      case REFUSAL -> new AbortRefusal(Abort.read(in), Signature.readAll(in), in.flag());
      case VOTE ->
        new AbortVote(Abort.read(in), Signature.read(in), in.optional(ApprovalQuorum::read));
      case CERTIFICATE ->
        new AbortCertificate(
            Abort.read(in), Signature.readAll(in), in.optional(ApprovalQuorum::read));

      default -> throw Decoder.unknownTag("abort message", tag);
    };
  }

  Abort abort();

  /** Throws a {@link MalformedException} unless the message's signatures are valid. */
  default void authenticate(Keyring keyring, Principal sender) {}

  /** Throws unless the signatures are valid, and come from distinct executors. */
  private static void requireExecutors(
      List<Signature> signatures, Keyring keyring, SignatureDomain domain, Abort abort) {
    Set<ReplicaId> signers = new HashSet<>();
    for (Signature signature : signatures) {
      MalformedException.require(
          keyring.cluster().executors().contains(signature.signer())
              && signers.add(signature.signer()),
          "an abort counts a replica twice, or one that is no executor");
      signature.require(keyring, domain, abort);
    }
  }

  /**
   * Reports that the sender finds the slot slow or has failed at this operation, but is not stuck:
   * it may still execute the operation.
   */
  record Running(Abort abort) implements AbortMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(RUNNING).value(abort);
    }
  }

  /**
   * Reports that the sender has logged that it is stuck at this operation. It stays there until the
   * abort has a certificate, or f+1 executors have refused it.
   */
  record Stuck(Abort abort) implements AbortMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(STUCK).value(abort);
    }
  }

  /**
   * The signatures of executors that will never vote for this abort without the admins' approval.
   * With f+1 signatures, the executors cannot form a certificate by themselves.
   *
   * @param hasPassed in a message, whether the sender has executed past the operation. In a log
   *     record, whether f+1 other executors have, which withdraws this replica's vote with an
   *     admin's approval
   */
  record AbortRefusal(Abort abort, List<Signature> signatures, boolean hasPassed)
      implements AbortMessage {
    @Override
    public void authenticate(Keyring keyring, Principal sender) {
      requireExecutors(signatures, keyring, SignatureDomain.ABORT_REFUSAL, abort);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(REFUSAL).value(abort).list(signatures).flag(hasPassed);
    }
  }

  /**
   * An executor's signed vote for an abort. The signer waits for the abort's certificate, and does
   * not execute the operation unless it is released.
   *
   * @param approval the admins' approvals, if admins have asked for the vote
   */
  record AbortVote(Abort abort, Signature signature, Optional<ApprovalQuorum> approval)
      implements AbortMessage {
    /**
     * Returns the signature domain of a vote. Votes with and without the admins' approval are
     * released by different rules, so a signature for one kind must not be valid for the other.
     */
    static SignatureDomain signatureDomain(Optional<ApprovalQuorum> approval) {
      return approval.isPresent() ? SignatureDomain.APPROVED_ABORT : SignatureDomain.ABORT;
    }

    public static AbortVote sign(
        Keyring keyring, ReplicaId self, Abort abort, Optional<ApprovalQuorum> approval) {
      return new AbortVote(
          abort, Signature.of(keyring, self, signatureDomain(approval), abort), approval);
    }

    @Override
    public void authenticate(Keyring keyring, Principal sender) {
      MalformedException.require(
          signature.signer().equals(sender), "it sent another replica's abort vote");
      signature.require(keyring, signatureDomain(approval), abort);
      approval.ifPresent(quorum -> quorum.require(keyring, abort));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(VOTE).value(abort).value(signature).optional(approval);
    }
  }

  /**
   * The proof that makes an abort take effect: the votes of all executors, or the admins' approval
   * and the votes of all but f executors.
   */
  record AbortCertificate(
      Abort abort, List<Signature> signatures, Optional<ApprovalQuorum> approval)
      implements AbortMessage {
    @Override
    public void authenticate(Keyring keyring, Principal sender) {
      check(keyring);
    }

    /**
     * Throws a {@link MalformedException} unless the certificate has enough signatures, and all of
     * them are valid.
     */
    public void check(Keyring keyring) {
      MalformedException.require(isComplete(keyring.cluster()), "an abort has too few signatures");
      requireExecutors(signatures, keyring, AbortVote.signatureDomain(approval), abort);
      approval.ifPresent(quorum -> quorum.require(keyring, abort));
    }

    boolean isComplete(ClusterConfig cluster) {
      return signatures.size()
          >= cluster.executors().size() - (approval.isPresent() ? cluster.f() : 0);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CERTIFICATE).value(abort).list(signatures).optional(approval);
    }
  }
}
