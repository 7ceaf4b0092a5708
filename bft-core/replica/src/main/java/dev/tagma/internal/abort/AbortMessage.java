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
  int SLOW = 1;
  int STOPPED = 2;
  int PASSED = 3;
  int PROMISE = 4;
  int CERTIFICATE = 5;

  static AbortMessage read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case SLOW -> new Slow(Abort.read(in));
      case STOPPED -> new Stopped(Abort.read(in));
      case PASSED -> new Passed(Abort.read(in));
      case PROMISE -> new Promise(Abort.read(in), Signature.read(in));
      case CERTIFICATE -> Certificate.read(in);
      default -> throw Decoder.unknown("abort message", tag);
    };
  }

  Abort abort();

  /** Throws unless its signatures are good. */
  default void authenticate(Keyring keyring, Principal sender) {}

  /** The sender has spent the time limit on this slot, or cannot promise, and is still trying. */
  record Slow(Abort abort) implements AbortMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(SLOW).value(abort);
    }
  }

  /** The sender waits here, and will promise once all other executors wait here too. */
  record Stopped(Abort abort) implements AbortMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(STOPPED).value(abort);
    }
  }

  /** The sender has executed past this place, so it will never promise. */
  record Passed(Abort abort) implements AbortMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(PASSED).value(abort);
    }
  }

  /**
   * The signer has never given a result that lies past this place, and will give none of its own.
   */
  record Promise(Abort abort, Signature signature) implements AbortMessage {
    @Override
    public void authenticate(Keyring keyring, Principal sender) {
      MalformedException.require(signature.signer().equals(sender), "it sent another's promise");
      signature.require(keyring, Purpose.ABORT, abort);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(PROMISE).value(abort).value(signature);
    }
  }

  /**
   * What makes an abort take effect. Without an approval it needs the promises of all executors.
   * With one, it needs all but f of them to have signed that they have stopped there.
   */
  record Certificate(Abort abort, List<Signature> signatures, Optional<Approval> approval)
      implements AbortMessage {
    public static Certificate read(Decoder in) {
      return new Certificate(Abort.read(in), Signature.readAll(in), in.optional(Approval::read));
    }

    @Override
    public void authenticate(Keyring keyring, Principal sender) {
      check(keyring);
    }

    /** Throws unless it has the signatures that it needs. */
    public void check(Keyring keyring) {
      Cluster cluster = keyring.cluster();
      Set<ReplicaId> signers = new HashSet<>();
      for (Signature signature : signatures) {
        MalformedException.require(
            cluster.executors().contains(signature.signer()) && signers.add(signature.signer()),
            "an abort counts a replica twice, or one that is no executor");
        signature.require(keyring, approval.isPresent() ? Purpose.STOPPED : Purpose.ABORT, abort);
      }
      MalformedException.require(
          signers.size() >= cluster.executors().size() - (approval.isPresent() ? cluster.f() : 0),
          "an abort has too few signatures");
      approval.ifPresent(admin -> admin.require(keyring, abort));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CERTIFICATE).value(abort).list(signatures).optional(approval);
    }
  }

  /** An admin's signature, which stands in for the promises that are missing. */
  record Approval(ClientId admin, Bytes signature) implements Encodable {
    public static Approval sign(Keyring keyring, ClientId admin, Abort abort) {
      return new Approval(admin, keyring.sign(Purpose.ABORT, Digest.of(abort.encode())));
    }

    static Approval read(Decoder in) {
      return new Approval(ClientId.read(in), in.raw(Signatures.SIGNATURE_BYTES));
    }

    void require(Keyring keyring, Abort abort) {
      MalformedException.require(
          keyring.cluster().isAdmin(admin)
              && keyring.verify(admin, Purpose.ABORT, Digest.of(abort.encode()), signature),
          "no admin has approved an abort");
    }

    @Override
    public void writeTo(Encoder out) {
      out.value(admin).raw(signature);
    }
  }
}
