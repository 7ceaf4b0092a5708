package dev.tagma.internal.abort;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.Signatures;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** What executors tell each other about a slot that does not finish. */
public sealed interface AbortMessage extends Encodable {
  int RUNNING = 1;
  int STOPPED = 2;
  int REFUSAL = 3;
  int PROMISE = 4;
  int CERTIFICATE = 5;

  static AbortMessage read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case RUNNING -> new Running(Abort.read(in));
      case STOPPED -> new Stopped(Abort.read(in));
      case REFUSAL -> new Refusal(Abort.read(in), Signature.readAll(in), in.flag());
      case PROMISE -> new Promise(Abort.read(in), Signature.read(in), in.optional(Approval::read));
      case CERTIFICATE ->
        new Certificate(Abort.read(in), Signature.readAll(in), in.optional(Approval::read));

      default -> throw Decoder.unknown("abort message", tag);
    };
  }

  Abort abort();

  /** Throws unless its signatures are good. */
  default void authenticate(Keyring keyring, Principal sender) {}

  private static void requireExecutors(
      List<Signature> signatures, Keyring keyring, Purpose purpose, Abort abort) {
    Set<ReplicaId> signers = new HashSet<>();
    for (Signature signature : signatures) {
      MalformedException.require(
          keyring.cluster().executors().contains(signature.signer())
              && signers.add(signature.signer()),
          "an abort counts a replica twice, or one that is no executor");
      signature.require(keyring, purpose, abort);
    }
  }

  /** The sender has spent long on this slot or has failed here, and may still go on. */
  record Running(Abort abort) implements AbortMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(RUNNING).value(abort);
    }
  }

  /** The sender has logged that it stays here until there is a certificate, or f+1 have refused. */
  record Stopped(Abort abort) implements AbortMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(STOPPED).value(abort);
    }
  }

  /**
   * The signers will never promise this abort unless an admin approves it. With f+1 of them, the
   * executors cannot make a certificate by themselves.
   *
   * @param hasPassed whether the sender has executed past the place. In a log, it says that f+1
   *     others have, which ends a promise for an admin
   */
  record Refusal(Abort abort, List<Signature> signatures, boolean hasPassed)
      implements AbortMessage {
    @Override
    public void authenticate(Keyring keyring, Principal sender) {
      requireExecutors(signatures, keyring, Purpose.ABORT_REFUSAL, abort);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(REFUSAL).value(abort).list(signatures).flag(hasPassed);
    }
  }

  /** The signer waits for a certificate before it executes past this place. */
  record Promise(Abort abort, Signature signature, Optional<Approval> approval)
      implements AbortMessage {
    /** The two kinds of promise end in different ways, so one must not pass for the other. */
    static Purpose purpose(Optional<Approval> approval) {
      return approval.isPresent() ? Purpose.APPROVED_ABORT : Purpose.ABORT;
    }

    public static Promise sign(
        Keyring keyring, ReplicaId self, Abort abort, Optional<Approval> approval) {
      return new Promise(abort, Signature.of(keyring, self, purpose(approval), abort), approval);
    }

    @Override
    public void authenticate(Keyring keyring, Principal sender) {
      MalformedException.require(signature.signer().equals(sender), "it sent another's promise");
      signature.require(keyring, purpose(approval), abort);
      approval.ifPresent(admin -> admin.require(keyring, abort));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(PROMISE).value(abort).value(signature).optional(approval);
    }
  }

  /**
   * What makes an abort take effect: the promises of all executors, or of all but f with an
   * approval.
   */
  record Certificate(Abort abort, List<Signature> signatures, Optional<Approval> approval)
      implements AbortMessage {
    @Override
    public void authenticate(Keyring keyring, Principal sender) {
      check(keyring);
    }

    /** Throws unless it has the signatures that it needs. */
    public void check(Keyring keyring) {
      MalformedException.require(isComplete(keyring.cluster()), "an abort has too few signatures");
      requireExecutors(signatures, keyring, Promise.purpose(approval), abort);
      approval.ifPresent(admin -> admin.require(keyring, abort));
    }

    boolean isComplete(Cluster cluster) {
      return signatures.size()
          >= cluster.executors().size() - (approval.isPresent() ? cluster.f() : 0);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CERTIFICATE).value(abort).list(signatures).optional(approval);
    }
  }

  /** An admin's signature, which stands in for the promises that are missing. */
  record Approval(ClientId admin, Bytes signature) implements Encodable {
    public static Approval sign(Keyring keyring, ClientId admin, Abort abort) {
      return new Approval(admin, keyring.sign(Purpose.APPROVED_ABORT, Digest.of(abort.encode())));
    }

    public static Approval read(Decoder in) {
      return new Approval(ClientId.read(in), in.raw(Signatures.SIGNATURE_BYTES));
    }

    public void require(Keyring keyring, Abort abort) {
      MalformedException.require(
          keyring.cluster().isAdmin(admin)
              && keyring.verify(
                  admin, Purpose.APPROVED_ABORT, Digest.of(abort.encode()), signature),
          "no admin has approved an abort");
    }

    @Override
    public void writeTo(Encoder out) {
      out.value(admin).raw(signature);
    }
  }
}
