package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.erasure.ReedSolomon;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** A block, cut up, with a checksum that at least m of its fragments fit. Not thread-safe. */
public final class Content {
  private final Shape shape;
  private final ReedSolomon code;
  private final Checksum checksum;
  private final Digest digest;
  private final List<byte[]> fragments;
  private final List<Digest> hashes;
  private final Set<Integer> fitting;

  /** Takes the first m+f fragments and their true hashes. Others are made when they are needed. */
  Content(
      Shape shape,
      ReedSolomon code,
      Checksum checksum,
      List<byte[]> fragments,
      List<Digest> hashes,
      Set<Integer> fitting) {
    this.shape = shape;
    this.code = code;
    this.checksum = checksum;
    this.fragments = new ArrayList<>(fragments);
    this.hashes = new ArrayList<>(hashes);
    this.fitting = fitting;
    digest = checksum.digest();
  }

  public Digest digest() {
    return digest;
  }

  public List<byte[]> data() {
    return List.copyOf(fragments.subList(0, shape.m()));
  }

  public Payload payloadFor(int server) {
    return fitting.contains(server)
        ? new Payload.Fragment(checksum, fragments.get(server))
        : new Payload.Whole(checksum, data());
  }

  /** Returns what a correct server keeps, whichever payload it got. */
  public Piece pieceOf(int server) {
    if (fitting.contains(server)) {
      return new Piece(new Label(checksum, List.of()), fragments.get(server));
    }
    for (int next = fragments.size(); next < shape.servers(); next++) {
      fragments.add(code.encode(data(), next));
      hashes.add(Digest.of(fragments.get(next)));
    }
    return new Piece(new Label(checksum, List.copyOf(hashes)), fragments.get(server));
  }
}
