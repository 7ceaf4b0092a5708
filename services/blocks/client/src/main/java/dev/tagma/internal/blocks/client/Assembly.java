package dev.tagma.internal.blocks.client;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.blocks.Checksum;
import dev.tagma.internal.blocks.Content;
import dev.tagma.internal.blocks.Label;
import dev.tagma.internal.blocks.Piece;
import dev.tagma.internal.codec.Digest;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Collects the pieces of one version of a block, until they give it back. */
final class Assembly {
  private final Exchange exchange;

  /** Those that match their own labels, by their servers. */
  private final Map<Integer, Piece> pieces = new TreeMap<>();

  private @Nullable List<byte[]> data;
  private @Nullable Checksum checksum;

  Assembly(Exchange exchange) {
    this.exchange = exchange;
  }

  boolean has(int server) {
    return pieces.containsKey(server);
  }

  boolean isComplete() {
    return data != null;
  }

  /** Takes a piece whose checksum has this version's digest. */
  void add(int server, Piece piece) {
    Label label = piece.label();
    if (has(server)) {
      return;
    }
    if (label.allHashes().isEmpty()
        ? !exchange.coder.fits(label.checksum(), server, piece.fragment())
        : !label.allHashes().get(server).equals(Digest.of(piece.fragment()))) {
      exchange.blame(server, "sent a corrupt fragment; run 'tagma blocks repair'");
      return;
    }
    pieces.put(server, piece);
    pieces.values().stream().map(Piece::label).distinct().forEach(this::tryToDecode);
  }

  byte[] block() {
    return exchange.coder.join(requireNonNull(data));
  }

  Content content() {
    return exchange.coder.adopt(requireNonNull(checksum), requireNonNull(data)).orElseThrow();
  }

  /** Returns the servers that gave exactly the piece which they should hold. */
  Set<Integer> holders(Content content) {
    return pieces.keySet().stream()
        .filter(server -> content.pieceOf(server).isSameAs(requireNonNull(pieces.get(server))))
        .collect(Collectors.toSet());
  }

  /**
   * Tries the pieces that fit the checksum together with those of one label. All correct servers
   * whose fragments do not fit have the same label, but a liar's says nothing until the block that
   * it leads to has been checked.
   */
  private void tryToDecode(Label label) {
    Map<Integer, byte[]> fragments = new HashMap<>();
    pieces.forEach((server, piece) -> {
      if (fragments.size() < exchange.shape.m()
          && (piece.label().allHashes().isEmpty() || piece.label().equals(label))) {
        fragments.put(server, piece.fragment());
      }
    });
    if (data == null && fragments.size() == exchange.shape.m()) {
      List<byte[]> decoded = exchange.coder.decode(fragments);
      if (label.allHashes().isEmpty()
          || exchange.coder.adopt(label.checksum(), decoded).isPresent()) {
        data = decoded;
        checksum = label.checksum();
      }
    }
  }
}
