package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.kv.Step;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * A pattern of {@code *}, {@code ?}, {@code [a-z]}, {@code [^a]} and {@code \} for bytes. Matching
 * does not recurse, and takes about the pattern's length times the text's at most.
 */
public final class Glob {
  private static final int BYTE_VALUES = 256;
  private static final BitSet NO_BYTE = new BitSet(0);

  /** For each place the bytes that fit there, or null for a star. */
  private final List<@Nullable BitSet> places = new ArrayList<>();

  private final Bytes pattern;
  private int position;

  public Glob(Bytes pattern) {
    Words.checkSize("a pattern", pattern.size(), Step.KEY_BYTES);
    this.pattern = pattern;
    while (remaining() > 0) {
      places.add(skip('*') ? null : readPlace());
    }
  }

  /** Returns what every match begins with. */
  Bytes prefix() {
    Encoder prefix = new Encoder();
    for (BitSet place : places) {
      if (place == null || place.cardinality() != 1) {
        break;
      }
      prefix.tag(place.nextSetBit(0));
    }
    return prefix.toBytes();
  }

  /** Tells whether the whole text matches, and reports the steps that this took. */
  public boolean matches(Bytes text, LongConsumer work) {
    int place = 0;
    int index = 0;
    // Only the last star ever has to take more: the next place, and where its bytes end.
    int afterStar = -1;
    int starEnd = 0;
    long steps = 0;
    for (; index < text.size(); steps++) {
      BitSet fitting = place < places.size() ? places.get(place) : NO_BYTE;
      if (fitting == null) {
        afterStar = ++place;
        starEnd = index;
        index = place == places.size() ? text.size() : index;
      } else if (fitting.get(text.byteAt(index) & 0xff)) {
        place++;
        index++;
      } else if (afterStar >= 0) {
        place = afterStar;
        index = ++starEnd;
      } else {
        break;
      }
    }
    for (; place < places.size() && places.get(place) == null; steps++) {
      place++;
    }
    work.accept(steps);
    return index == text.size() && place == places.size();
  }

  private BitSet readPlace() {
    BitSet fitting = new BitSet();
    if (skip('?')) {
      fitting.set(0, BYTE_VALUES);
    } else if (skip('[')) {
      readClass(fitting);
    } else {
      fitting.set(literal());
    }
    return fitting;
  }

  /** Reads up to the closing bracket, or to the end if there is none. */
  private void readClass(BitSet fitting) {
    boolean negated = skip('^');
    while (remaining() > 0 && !skip(']')) {
      if (remaining() >= 3 && peek(0) != '\\' && peek(1) == '-') {
        fitting.set(Math.min(peek(0), peek(2)), Math.max(peek(0), peek(2)) + 1);
        position += 3;
      } else {
        fitting.set(literal());
      }
    }
    if (negated) {
      fitting.flip(0, BYTE_VALUES);
    }
  }

  private int literal() {
    if (remaining() >= 2) {
      skip('\\');
    }
    int literal = peek(0);
    position++;
    return literal;
  }

  private boolean skip(char expected) {
    boolean found = remaining() > 0 && peek(0) == expected;
    position += found ? 1 : 0;
    return found;
  }

  private int peek(int ahead) {
    return pattern.byteAt(position + ahead) & 0xff;
  }

  private int remaining() {
    return pattern.size() - position;
  }
}
