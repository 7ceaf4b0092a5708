package dev.tagma.internal.loader;

import dev.tagma.Bytes;
import dev.tagma.Service;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.Charset;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldNode;

/**
 * The fields in which a service could hold something that the application has given it: its own,
 * and the static fields of every class that it uses, apart from the JDK's and Tagma's API.
 *
 * <p>A copy of the service, whose classes are loaded a second time, shares none of these fields. So
 * a copy may replace the service only if every field is a constant, with the same value in both. A
 * constant is a final field whose value can never change. That is a value of one of a few JDK
 * types, an immutable collection of such values, or an object that has only constant fields.
 */
public final class ServiceFields {
  /** The classes whose instances never change, and are compared with {@code equals}. */
  private static final Set<Class<?>> VALUE_CLASSES = Set.of(
      Boolean.class,
      Character.class,
      Byte.class,
      Short.class,
      Integer.class,
      Long.class,
      Float.class,
      Double.class,
      String.class,
      Bytes.class,
      BigInteger.class,
      BigDecimal.class,
      Duration.class,
      Instant.class);

  /**
   * How the classes of what {@code List.of}, {@code Set.of} and {@code Map.of} return are named.
   */
  private static final String IMMUTABLE_COLLECTIONS = "java.util.ImmutableCollections$";

  /** Objects that are nested deeper, as those in a cycle are, do not count as constants. */
  private static final int MAX_DEPTH = 16;

  /** Thrown when a copy cannot be shown to equal the service. The message says why. */
  public static final class NotCopyableException extends Exception {
    NotCopyableException(String reason) {
      super(reason, null, false, false);
    }
  }

  private record StaticField(String className, String name) {
    @Override
    public String toString() {
      return className + "." + name;
    }
  }

  private final List<StaticField> statics;
  /** The value of each field of {@link #statics} in the service's own classes, by its name. */
  private final Map<String, Object> staticValues;

  private ServiceFields(List<StaticField> statics, ClassLoader loader) throws NotCopyableException {
    this.statics = statics;
    staticValues = staticValuesIn(loader);
  }

  /**
   * Returns the fields of a service's class, after checking what does not depend on an instance.
   *
   * @param copySource where the classes of a copy are loaded from
   */
  public static ServiceFields of(Class<?> type, ResourceFinder copySource)
      throws NotCopyableException {
    require(copySource.locate(type.getName()).isPresent(), "it has no class file");
    require(
        Stream.of(type.getDeclaredConstructors()).allMatch(each -> each.getParameterCount() == 0),
        "its constructor takes arguments");
    ResourceFinder ownSource = ResourceFinder.of(type.getClassLoader());
    List<StaticField> statics = new ArrayList<>();
    for (ClassNode owner :
        new ReachableClasses(copySource, type.getName(), name -> true).applicationClasses()) {
      String name = ReachableClasses.nameOf(owner);
      require(
          Arrays.equals(
              copySource.classFile(name).orElseThrow(),
              ownSource.classFile(name).orElse(null)),
          "its class " + name + " differs from the copy's");
      for (FieldNode field : owner.fields) {
        // Synthetic fields are the compiler's, such as the table of a switch.
        if ((field.access & (Opcodes.ACC_STATIC | Opcodes.ACC_SYNTHETIC)) == Opcodes.ACC_STATIC) {
          StaticField found = new StaticField(name, field.name);
          require((field.access & Opcodes.ACC_FINAL) != 0, "the field " + found + " is not final");
          // If the class file itself holds the value, the class need not be initialized to read it.
          if (field.value == null) {
            statics.add(found);
          }
        }
      }
    }
    return new ServiceFields(statics, type.getClassLoader());
  }

  /**
   * Returns a new instance from a factory, or throws unless its fields are constants with the same
   * values as the service's. The factory is not called if the service's own fields rule a copy out.
   */
  public IsolatedService copy(Service service, Supplier<IsolatedService> factory)
      throws NotCopyableException {
    Map<String, Object> ownValues = fieldValues(service, "", 0);
    IsolatedService copy = factory.get();
    requireEqual(ownValues, fieldValues(copy.service(), "", 0));
    requireEqual(staticValues, staticValuesIn(copy.loader()));
    return copy;
  }

  private static void requireEqual(Map<String, Object> own, Map<String, Object> copied)
      throws NotCopyableException {
    for (Map.Entry<String, Object> field : own.entrySet()) {
      require(
          field.getValue().equals(copied.get(field.getKey())),
          "the field " + field.getKey() + " has another value in a new instance");
    }
  }

  /** Returns the values of the static fields in a loader's classes, which it initializes. */
  private Map<String, Object> staticValuesIn(ClassLoader loader) throws NotCopyableException {
    Map<String, Object> values = new LinkedHashMap<>();
    for (StaticField field : statics) {
      try {
        Field declared =
            Class.forName(field.className(), true, loader).getDeclaredField(field.name());
        values.put(field.toString(), valueOf(declared, null, field.toString(), 0));
      } catch (ReflectiveOperationException | LinkageError e) {
        throw new NotCopyableException("the field " + field + " cannot be read");
      }
    }
    return values;
  }

  /**
   * Returns the values of an object's fields by their names, including inherited fields.
   *
   * @param holder the field that leads to the object, or the empty string if it is the service
   */
  private static Map<String, Object> fieldValues(Object object, String holder, int depth)
      throws NotCopyableException {
    Map<String, Object> values = new LinkedHashMap<>();
    for (Class<?> type = object.getClass();
        type != Object.class && type != Enum.class;
        type = type.getSuperclass()) {
      for (Field field : type.getDeclaredFields()) {
        if (!Modifier.isStatic(field.getModifiers())) {
          String name = type.getName() + "." + field.getName();
          values.put(name, valueOf(field, object, holder.isEmpty() ? name : holder, depth));
        }
      }
    }
    return values;
  }

  private static Object valueOf(Field field, @Nullable Object object, String holder, int depth)
      throws NotCopyableException {
    requireConstant(Modifier.isFinal(field.getModifiers()) && field.trySetAccessible(), holder);
    try {
      return comparable(field.get(object), holder, depth + 1);
    } catch (IllegalAccessException e) {
      throw new NotCopyableException("the field " + holder + " cannot be read");
    }
  }

  /**
   * Returns a constant in a form that equals the form of the same constant in another class loader.
   *
   * @param holder the service's field or the static field that leads to the value
   */
  private static Object comparable(@Nullable Object value, String holder, int depth)
      throws NotCopyableException {
    if (value == null) {
      return Optional.empty();
    }
    Class<?> type = value.getClass();
    if (VALUE_CLASSES.contains(type) || value instanceof Charset) {
      return value;
    }
    requireConstant(depth <= MAX_DEPTH, holder);
    return Map.entry(type.getName(), contentOf(value, holder, depth));
  }

  private static Object contentOf(Object value, String holder, int depth)
      throws NotCopyableException {
    Class<?> type = value.getClass();
    if (value instanceof Pattern pattern) {
      return List.of(pattern.pattern(), pattern.flags());
    }
    if (type.getName().startsWith(IMMUTABLE_COLLECTIONS)) {
      if (value instanceof Map<?, ?> map) {
        Map<Object, Object> entries = new HashMap<>();
        for (Map.Entry<?, ?> entry : map.entrySet()) {
          entries.put(
              comparable(entry.getKey(), holder, depth + 1),
              comparable(entry.getValue(), holder, depth + 1));
        }
        return entries;
      }
      if (value instanceof Collection<?> collection) {
        Collection<Object> elements = value instanceof Set ? new HashSet<>() : new ArrayList<>();
        for (Object element : collection) {
          elements.add(comparable(element, holder, depth + 1));
        }
        return elements;
      }
    }
    // An array can always change, and the fields of a lambda or a JDK object show too little.
    boolean isOpaque = type.isArray()
        || type.isHidden()
        || ServiceClassLoader.findSharedClass(type.getName()).isPresent();
    if (value instanceof Enum<?> constant) {
      return List.of(constant.name(), isOpaque ? Map.of() : fieldValues(value, holder, depth));
    }
    requireConstant(!isOpaque, holder);
    return fieldValues(value, holder, depth);
  }

  private static void requireConstant(boolean isConstant, String field)
      throws NotCopyableException {
    require(isConstant, "the field " + field + " holds something that can change");
  }

  private static void require(boolean condition, String reason) throws NotCopyableException {
    if (!condition) {
      throw new NotCopyableException(reason);
    }
  }
}
