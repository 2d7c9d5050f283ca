#include "lib/config/emit.h"

#include <string.h>
#include <yaml.h>

/* Each returns the new node's number in the document, or 0. */

static int add_scalar(yaml_document_t *document, const char *text, yaml_scalar_style_t style)
{
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1, style);
}

static int add_text(yaml_document_t *document, const char *text)
{
    bool special = !text[0] || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0 ||
                   strcmp(text, "<<") == 0;
    return add_scalar(document, text,
                      special ? YAML_SINGLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE);
}

static int add_node(yaml_document_t *document, const struct node *node)
{
    if (node->kind == NODE_EMPTY)
        return add_scalar(document, "null", YAML_PLAIN_SCALAR_STYLE);
    if (node->kind == NODE_TEXT)
        return add_text(document, node->text);
    bool map = node->kind == NODE_MAP;
    int parent = map ? yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE)
                     : yaml_document_add_sequence(document, NULL, YAML_BLOCK_SEQUENCE_STYLE);
    for (int i = 0; parent && i < node->count; i++) {
        int key = map ? add_text(document, node->items[i]->key) : parent;
        int item = add_node(document, node->items[i]);
        if (!key || !item ||
            !(map ? yaml_document_append_mapping_pair(document, parent, key, item)
                  : yaml_document_append_sequence_item(document, parent, item)))
            return 0;
    }
    return parent;
}

static bool emit(yaml_emitter_t *emitter, const struct node *node)
{
    yaml_document_t document;
    if (!yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1))
        return false;
    if (add_node(&document, node))
        return yaml_emitter_dump(emitter, &document); /* which deletes the document */
    yaml_document_delete(&document);
    return false;
}

char *emit_yaml(const struct node *node)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    yaml_emitter_t emitter;
    bool done = yaml_emitter_initialize(&emitter);
    if (done) {
        yaml_emitter_set_output_file(&emitter, stream);
        yaml_emitter_set_unicode(&emitter, 1);
        yaml_emitter_set_width(&emitter, -1);
        done = emit(&emitter, node);
        yaml_emitter_delete(&emitter);
    }
    if (fclose(stream) == 0 && done)
        return text;
    free(text);
    return NULL;
}
