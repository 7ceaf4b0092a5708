package dev.tagma.internal.erasure;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A systematic Reed-Solomon code: fragments 0 to m-1 are the data itself, and any m fragments
 * restore the data. Thread-safe.
 *
 * <p>The factors of the other fragments form a Cauchy matrix, in which every square submatrix is
 * invertible. The matrix is scaled so that its first row and first column are all ones, which need
 * no multiplication. A fragment does not depend on how many other fragments are made. Stored data
 * depends on this exact matrix, so it must never change.
 */
public final class ReedSolomon {
  public static final int MAX_FRAGMENTS = Gf256.SIZE;

  private static final MultiplyAddKernel FASTEST = MultiplyAddKernel.fastest();

  private final int m;
  private final MultiplyAddKernel kernel;

  public ReedSolomon(int m) {
    this(m, FASTEST);
  }

  ReedSolomon(int m, MultiplyAddKernel kernel) {
    this.m = Objects.checkIndex(m - 1, MAX_FRAGMENTS) + 1;
    this.kernel = kernel;
  }

  /**
   * Returns the fragment with the given index, computed from m data fragments of equal length. For
   * an index below m, it returns the data fragment itself and not a copy.
   */
  public byte[] encode(List<byte[]> data, int index) {
    checkCount(data.size());
    return index < m ? data.get(index) : combine(factors(index), data);
  }

  /** Returns the m data fragments, given any m fragments of equal length by their indices. */
  public List<byte[]> decode(Map<Integer, byte[]> fragments) {
    checkCount(fragments.size());
    List<Integer> indices = List.copyOf(fragments.keySet());
    List<byte[]> given = indices.stream().map(fragments::get).toList();
    int[][] inverse = invert(indices.stream().map(this::factors).toArray(int[][]::new));
    return IntStream.range(0, m)
        .mapToObj(
            i -> indices.contains(i) ? given.get(indices.indexOf(i)) : combine(inverse[i], given))
        .toList();
  }

  /**
   * Splits bytes into m data fragments of {@code length} bytes each, padding the end with zeros.
   */
  public static List<byte[]> split(byte[] bytes, int m, int length) {
    return IntStream.range(0, m)
        .mapToObj(i -> {
          int from = Math.min(i * length, bytes.length);
          return Arrays.copyOfRange(bytes, from, from + length);
        })
        .toList();
  }

  /** Joins data fragments into the original {@code length} bytes, which undoes {@link #split}. */
  public static byte[] join(List<byte[]> data, int length) {
    ByteBuffer bytes = ByteBuffer.allocate(length);
    data.forEach(part -> bytes.put(part, 0, Math.min(part.length, bytes.remaining())));
    return bytes.array();
  }

  private void checkCount(int count) {
    if (count != m) {
      throw new IllegalArgumentException("this code takes " + m + " fragments, not " + count);
    }
  }

  /**
   * Returns one row of the encoding matrix: the factor of each data fragment in the fragment with
   * this index.
   */
  private int[] factors(int index) {
    Objects.checkIndex(index, MAX_FRAGMENTS);
    int[] row = new int[m];
    if (index < m) {
      row[index] = 1;
    } else {
      Arrays.setAll(
          row,
          column -> Gf256.times(Gf256.divide(m ^ column, index ^ column), Gf256.divide(index, m)));
    }
    return row;
  }

  /** Returns the sum of the sources, each multiplied by its factor. */
  private byte[] combine(int[] factors, List<byte[]> sources) {
    boolean copies = factors[0] == 1;
    byte[] sum = copies ? sources.get(0).clone() : new byte[sources.get(0).length];
    for (int i = copies ? 1 : 0; i < m; i++) {
      if (sources.get(i).length != sum.length) {
        throw new IllegalArgumentException("the fragments differ in length");
      }
      if (factors[i] == 1) {
        add(sources.get(i), sum);
      } else {
        kernel.addMultiple(factors[i], sources.get(i), sum);
      }
    }
    return sum;
  }

  /**
   * Adds {@code source} to {@code target}. This needs no kernel, because the JIT compiler
   * vectorises the loop by itself.
   */
  private static void add(byte[] source, byte[] target) {
    for (int i = 0; i < target.length; i++) {
      target[i] ^= source[i];
    }
  }

  /**
   * Inverts an m by m matrix by Gauss-Jordan elimination, with the identity matrix appended on the
   * right.
   */
  private int[][] invert(int[][] matrix) {
    int[][] rows = new int[m][];
    for (int i = 0; i < m; i++) {
      rows[i] = Arrays.copyOf(matrix[i], 2 * m);
      rows[i][m + i] = 1;
    }
    for (int column = 0; column < m; column++) {
      int found = column;
      while (rows[found][column] == 0) {
        found++;
      }
      int[] pivot = rows[found];
      rows[found] = rows[column];
      rows[column] = pivot;
      int divisor = pivot[column];
      Arrays.setAll(pivot, i -> Gf256.divide(pivot[i], divisor));
      for (int other = 0; other < m; other++) {
        int[] row = rows[other];
        int factor = other == column ? 0 : row[column];
        Arrays.setAll(row, i -> row[i] ^ Gf256.times(factor, pivot[i]));
      }
    }
    return Stream.of(rows).map(row -> Arrays.copyOfRange(row, m, 2 * m)).toArray(int[][]::new);
  }
}
