/* Rank 1 of tests/random_types. It judges each type by its own definition in own.h. */
#include <stdlib.h>
#include <string.h>

#include "exported.h"

enum { EXTRA_BYTES = 40000, GUARD = 0xa5, GUARD_BYTES = 256, MOST_FIELDS = 8 };

/* Lists of fields and of variants end in an entry of zeros. */
struct field {
    struct type *type;
    int count;
    size_t offset;
};

struct variant {
    int64_t discriminant;
    struct field *fields;
};

/* A number, a struct with `fields`, or an enum with a `tag` and `variants`. */
struct type {
    size_t size;
    MPI_Datatype (*predefined)(void), (*exported)(void);
    bool send_padding;
    struct field *fields;
    struct type *tag;
    struct variant *variants;
};

#define LEAF(name, c_type, mpi_type)                                                   \
    static MPI_Datatype predefined_##name(void) { return mpi_type; }                   \
    struct type type_##name = {.size = sizeof(c_type), .predefined = predefined_##name};
#define TYPE(name, ...)                                                                \
    static_assert(sizeof(own_##name) == sizeof(name), "size");                         \
    static_assert(alignof(own_##name) == alignof(name), "alignment");                  \
    struct type type_##name = {.size = sizeof(own_##name), .exported = name##_datatype, __VA_ARGS__};
#define SAME_OFFSET(name, field) \
    static_assert(offsetof(own_##name, field) == offsetof(name, field), "offset");

/* own.h has empty structs, arrays of length zero, and over-aligned types in packed ones. */
#pragma GCC diagnostic ignored "-Wpedantic"
#pragma GCC diagnostic ignored "-Wpacked-not-aligned"
#include "own.h"

static int size_of(MPI_Datatype datatype) {
    int size;
    MPI_Type_size(datatype, &size);
    return size;
}

/* The bytes from the first field of any variant to the end of the last. */
static int payload_of(const struct type *type, MPI_Aint *offset) {
    size_t start = SIZE_MAX, end = 0;
    for (struct variant *variant = type->variants; variant->fields; variant++) {
        for (struct field *field = variant->fields; field->type; field++) {
            size_t field_end = field->offset + field->count * field->type->size;
            start = field->offset < start ? field->offset : start;
            end = field_end > end ? field_end : end;
        }
    }
    *offset = end ? start : 0;
    return end ? end - start : 0;
}

static MPI_Datatype own_datatype(const struct type *type) {
    int counts[MOST_FIELDS], blocks = 1, built = 0;
    MPI_Aint offsets[MOST_FIELDS] = {0};
    MPI_Datatype types[MOST_FIELDS], fields, datatype;
    if (type->predefined || type->send_padding) {
        types[0] = type->predefined ? type->predefined() : MPI_UINT8_T;
        counts[0] = type->size / size_of(types[0]);
    } else if (type->tag) {
        types[0] = type->tag->predefined(), counts[0] = 1;
        types[1] = MPI_UINT8_T, counts[1] = payload_of(type, &offsets[1]);
        blocks = counts[1] ? 2 : 1;
    } else {
        for (struct field *field = type->fields; field->type; field++, built++) {
            types[built] = own_datatype(field->type);
            counts[built] = field->count;
            offsets[built] = field->offset;
        }
        blocks = built;
    }
    MPI_Type_create_struct(blocks, counts, offsets, types, &fields);
    MPI_Type_create_resized(fields, 0, type->size, &datatype);
    MPI_Type_free(&fields);
    while (built > 0) MPI_Type_free(&types[--built]);
    return datatype;
}

static void digest(const struct type *type, int count, const uint8_t *at, uint64_t *hash) {
    for (; count > 0; count--, at += type->size) {
        struct field *field = type->fields;
        if (type->predefined) {
            for (size_t i = 0; i < type->size; i++) *hash = *hash * 1000003 + at[i] + 1;
        } else if (type->tag) {
            digest(type->tag, 1, at, hash);
            /* Little-endian: a tag is the first bytes of its discriminant. */
            struct variant *variant = type->variants;
            while (variant->fields && memcmp(at, &variant->discriminant, type->tag->size)) variant++;
            field = variant->fields;
            assert(field && "no variant has this tag");
        }
        for (; field && field->type; field++) digest(field->type, field->count, at + field->offset, hash);
    }
}

/* Commits the datatype, and fills `items` from rank 0. */
static void receive_between_guards(MPI_Datatype *datatype, uint8_t *items, int count, size_t bytes) {
    memset(items - GUARD_BYTES, GUARD, bytes + 2 * GUARD_BYTES);
    MPI_Type_commit(datatype);
    MPI_Recv(items, count, *datatype, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < GUARD_BYTES; i++) assert(items[-1 - i] == GUARD && items[bytes + i] == GUARD);
}

static void check(const struct type *type) {
    int count = 3 + EXTRA_BYTES / type->size;
    size_t bytes = count * type->size;
    uint8_t *memory = malloc(bytes + 2 * GUARD_BYTES), *items = memory + GUARD_BYTES;

    MPI_Datatype own = own_datatype(type);
    receive_between_guards(&own, items, count, bytes);
    uint64_t report[2] = {0, size_of(own)};
    digest(type, count, items, &report[0]);
    MPI_Send(report, 2, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD);
    MPI_Send(items, count, own, 0, 0, MPI_COMM_WORLD);

    MPI_Datatype exported = type->exported();
    receive_between_guards(&exported, items, count, bytes);
    MPI_Send(&(int32_t){size_of(exported)}, 1, MPI_INT32_T, 0, 0, MPI_COMM_WORLD);
    MPI_Send(items, bytes, MPI_UINT8_T, 0, 0, MPI_COMM_WORLD);

    MPI_Type_free(&own);
    MPI_Type_free(&exported);
    free(memory);
}

int main(void) {
    MPI_Init(NULL, NULL);
    for (struct type *const *type = all_types; *type; type++) check(*type);
    return MPI_Finalize();
}
